package commands

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

// lender is a user whose sign-in has the tokens of two providers.
type lender struct {
	Policy
	t       *testing.T
	notices []string
}

func tokens(a, b string) fixture.Files {
	return fixture.Files{"auth.json": fmt.Sprintf(`{"a":{"refresh":%q},"b":{"refresh":%q}}`, a, b)}
}

func newLender(t *testing.T) *lender {
	return &lender{t: t, Policy: Policy{Dir: t.TempDir(), Config: &configs.Config{}, Env: fixture.Env(fixture.Dir(t, tokens("a1", "b1")))}}
}

// open returns a home that only the test keeps in step.
func (l *lender) open() *home {
	h, err := l.openHome(Outside{
		Type:   agenttypes.Type{Command: []string{"guest"}, SignIn: []string{"~/auth.json"}},
		State:  l.t.TempDir(),
		Notify: func(text string) { l.notices = append(l.notices, text) },
	})
	l.check(err)
	close(h.stop)
	h.keeper.Wait()
	h.stop = make(chan struct{})
	return h
}

func (l *lender) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lender) want(dir string, files fixture.Files) {
	l.t.Helper()
	for name, want := range files {
		if got := fixture.Read(dir, name); got != want {
			l.t.Errorf("%s = %s, want %s", filepath.Join(dir, name), got, want)
		}
	}
}

func TestASpoiltSignInCanBeRestored(t *testing.T) {
	l := newLender(t)
	h := l.open()
	for _, token := range []string{"spoilt", "again"} {
		fixture.Write(t, h.home(), tokens(token, "b1"))
		l.check(h.sync())
	}
	l.check(h.close())
	_, kept, _ := strings.Cut(strings.Join(l.notices, ""), "the earlier file is ")
	l.want("", fixture.Files{kept: tokens("a1", "b1")["auth.json"]})
}

func TestTokensThatAreRenewedAtOnceAreBothKept(t *testing.T) {
	l := newLender(t)
	h := l.open()
	fixture.Write(t, h.home(), tokens("a2", "b1"))
	fixture.Write(t, l.Env.Home(), tokens("a1", "b2"))
	l.check(h.sync())
	l.want(h.home(), tokens("a2", "b2"))
	l.check(h.close())
	l.want(l.Env.Home(), tokens("a2", "b2"))
}

func TestTheNextStartTakesBackWhatAKillHasLeft(t *testing.T) {
	for users, want := range map[string]string{"a1": "a2", "another": "another"} {
		l := newLender(t)
		killed, alive := l.open(), l.open()
		fixture.Write(t, killed.home(), tokens("a2", "b1"))
		l.check(killed.root.Close())
		l.check(killed.lock.Close())
		fixture.Write(t, l.Env.Home(), tokens(users, "b1"))

		next := l.open()
		l.want(killed.home(), fixture.Files{"auth.json": "<missing>"})
		l.want(alive.home(), tokens("a1", "b1"))
		l.want(next.home(), tokens(want, "b1"))
		l.check(alive.close())
		l.check(next.close())
		l.want(l.Env.Home(), tokens(want, "b1"))
	}
}

func TestARenewalThatTheUsersFileCannotTakeIsKept(t *testing.T) {
	l := newLender(t)
	h := l.open()
	theirs := []byte(tokens("a1", "b1")["auth.json"])
	renewed := tokens("a2", "b1")["auth.json"]
	// Unlike a read-only folder, a missing one stops root too.
	unwritable := &signInCopy{name: "auth.json", original: filepath.Join(t.TempDir(), "missing", "auth.json"), theirs: theirs}
	_, err := h.carryBack(unwritable, theirs, []byte(renewed))
	l.check(err)
	l.check(h.close())
	_, kept, _ := strings.Cut(strings.Join(l.notices, ""), "to stay signed in, copy ")
	l.want("", fixture.Files{strings.TrimSuffix(kept, " over it"): renewed})
}

func TestWhatASignInLeavesOutIsNamed(t *testing.T) {
	l := newLender(t)
	files := fixture.Files{"auth.json": strings.Repeat(" ", maxSignInBytes+1)}
	for i := range maxSignInFiles + 1 {
		files[fmt.Sprintf("many/%03d", i)] = ""
	}
	fixture.Write(t, l.Env.Home(), files)
	_, leftOut := l.signInFiles(agenttypes.Type{SignIn: []string{"~/many"}})
	fixture.Contains(t, fmt.Sprint(leftOut), "100 and any later file")
	l.check(l.open().close())
	fixture.Contains(t, fmt.Sprint(l.notices), "the program lacks", "auth.json")
}

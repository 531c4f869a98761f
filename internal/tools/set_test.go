//go:build unix

package tools

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps the suite repeatable; the command line can still override it.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	goleak.VerifyTestMain(m)
}

type (
	args  = map[string]any
	files = map[string]string
)

// An agent is a Set on a project of its own.
type agent struct {
	testing.TB
	*Set
	root string
}

func newAgent(tb testing.TB, project files) *agent {
	a := &agent{TB: tb, root: tb.TempDir()}
	a.Set = New(Config{Root: func() string { return a.root }})
	tb.Cleanup(func() { a.must(a.Close()) })
	a.create(a.root, project)
	return a
}

func (a *agent) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *agent) path(name string) string { return filepath.Join(a.root, name) }

func (a *agent) create(dir string, content files) {
	a.Helper()
	for name, data := range content {
		name = filepath.Join(dir, name)
		a.must(os.MkdirAll(filepath.Dir(name), 0o755))
		a.must(os.WriteFile(name, []byte(data), 0o644))
	}
}

func (a *agent) holds(name, want string) {
	a.Helper()
	got, err := os.ReadFile(a.path(name))
	a.must(err)
	if string(got) != want {
		a.Errorf("%s holds\n%q, want\n%q", name, got, want)
	}
}

func (a *agent) run(ctx context.Context, name string, in args) (workers.Result, error) {
	raw, err := json.Marshal(in)
	a.must(err)
	tool, _ := a.Tool(name)
	return tool.Run(ctx, workers.Call{Name: name, Args: raw})
}

// call runs a tool, and checks what must hold for every result.
func (a *agent) call(name string, in args) workers.Result {
	a.Helper()
	r, err := a.run(a.Context(), name, in)
	a.must(err)
	limit := 12_000
	if name == "read" {
		limit = 30_200
	}
	if r.Text == "" || len(r.Text) > limit || !utf8.ValidString(r.Text) || name != "bash" && strings.Contains(r.Text, a.root) {
		a.Errorf("%s gave %d unfit bytes: %.300q", name, len(r.Text), r.Text)
	}
	return r
}

// gives expects success with exactly the given text.
func (a *agent) gives(name string, in args, want string) {
	a.Helper()
	r := a.call(name, in)
	if diff := cmp.Diff(want, r.Text); diff != "" || r.Fault != "" {
		a.Errorf("%s %.80v: fault %q (-want +got):\n%s", name, in, r.Fault, diff)
	}
}

// says expects the given fault, or success for "", and text that holds each part.
func (a *agent) says(name string, in args, fault string, parts ...string) workers.Result {
	a.Helper()
	r := a.call(name, in)
	if r.Fault != fault || fault != "" && r.Changed {
		a.Errorf("%s %.80v: got %.500v, want fault %q", name, in, r, fault)
	}
	for _, part := range parts {
		if !strings.Contains(r.Text, part) {
			a.Errorf("%s %.80v: %.500q lacks %q", name, in, r.Text, part)
		}
	}
	return r
}

func change(name, from, to string) args {
	return args{"path": name, "old_string": from, "new_string": to}
}

func utf16(s string) string {
	return string(text.Format{BOM: "\xff\xfe"}.Encode(s))
}

func TestSpecs(t *testing.T) {
	set, size := New(Config{}), 0
	for name, want := range map[string]string{
		"read": "path offset limit outline", "write": "path content", "edit": "path old_string new_string replace_all edits",
		"glob": "pattern path", "grep": "pattern path glob ignore_case context files_only multiline", "bash": "command timeout cwd background",
	} {
		tool, _ := set.Tool(name)
		spec := tool.Spec()
		size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
		var schema struct{ Properties map[string]any }
		if err := json.Unmarshal(spec.Schema, &schema); err != nil {
			t.Fatal(err)
		}
		for arg := range strings.FieldsSeq(want) {
			if schema.Properties[arg] == nil || len(schema.Properties) != len(strings.Fields(want)) {
				t.Errorf("%s takes %s, want %s", name, spec.Schema, want)
			}
		}
		if (spec.Order == workers.Concurrent) != (name == "read" || name == "glob" || name == "grep") {
			t.Errorf("%s has order %d", name, spec.Order)
		}
	}
	t.Logf("the specs take %d bytes", size)
	if size >= 2300 {
		t.Error("that is too many")
	}
	if _, ok := set.Tool("todo"); ok {
		t.Error("found an unknown tool")
	}
}

func TestErrorsThatEndTheWorker(t *testing.T) {
	a := newAgent(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	a.config.Approve = func(ctx context.Context, _ string) error { cancel(); return ctx.Err() }
	if _, err := a.run(ctx, "bash", args{"command": "true"}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	a.root = a.path("gone")
	if _, err := a.run(t.Context(), "read", args{"path": "."}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("no root: %v", err)
	}
}

func TestBash(t *testing.T) {
	a := newAgent(t, files{"a.txt": "hello\n"})
	a.config.SpillDir = filepath.Join(t.TempDir(), "output")
	a.config.ReadOnly = func() []string { return []string{a.config.SpillDir} }
	a.gives("bash", args{"command": "cat a.txt; pwd"}, "hello\n"+a.root)
	a.gives("bash", args{"command": "sleep 1000 &"}, "[No output.]")
	a.must(a.Close())
	a.says("bash", args{"command": "echo oops >&2; exit 2"}, faultExit, "exit code 2\noops")
	a.says("bash", args{"command": "sleep 1000", "timeout": 1}, faultTimeout, "after 1 second.")
	a.says("bash", args{"command": " "}, faultArguments)
	a.says("bash", args{"command": ": " + strings.Repeat("x", 3<<20)}, faultTooLarge)

	_, after, _ := strings.Cut(a.says("bash", args{"command": "seq 9999; false"}, faultExit, "\n9999").Text, "output is in ")
	saved, _, _ := strings.Cut(after, "]")
	a.gives("grep", args{"pattern": "^5000$", "path": saved}, saved+":5000:5000")

	a.config.Approve = func(_ context.Context, command string) error { return errors.New("not " + command) }
	a.says("bash", args{"command": "rm a.txt"}, faultRefused, "not rm a.txt")
	a.holds("a.txt", "hello\n")
}

func TestReplacePathTakesOnlyWholePaths(t *testing.T) {
	got := replacePath("/app /app/x /apple src/app /app.js (/app) /app.", "/app", "R")
	if want := "R R/x /apple src/app /app.js (R) R."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCloseRemovesWhatAKilledWriteLeft(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"a/.muster-X.tmp": "half", "a/mine.tmp": "mine"})
	ledger := fixture.Dir(t, fixture.Files{"seen": `["a/.muster-X.tmp","unfinished"]` + "\n"}) + "/seen"
	if err := New(Config{Root: func() string { return dir }, Ledger: ledger}).Close(); err != nil {
		t.Fatal(err)
	}
	if got := fixture.Read(dir, "a/.muster-X.tmp") + fixture.Read(dir, "a/mine.tmp"); got != "<missing>mine" {
		t.Errorf("got %q", got)
	}
}

//go:build unix

package tools

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

// A talker is an agent with a conversation.
type talker struct {
	*agent
	messages []workers.Message
}

func newTalker(t *testing.T, project files) *talker {
	a := &talker{agent: newAgent(t, project)}
	a.config.Conversation = func() []workers.Message { return a.messages }
	a.seen.file = filepath.Join(t.TempDir(), "seen")
	return a
}

// turn makes one call as a reply of its own, and expects the given fault and text.
func (a *talker) turn(name string, in args, fault string, parts ...string) {
	a.Helper()
	raw, err := json.Marshal(in)
	a.must(err)
	call := workers.Call{ID: fmt.Sprint("c", len(a.messages)), Name: name, Args: raw}
	a.messages = append(a.messages, workers.Message{Role: workers.RoleAssistant, Calls: []workers.Call{call}})
	tool, _ := a.Tool(name)
	r, err := tool.Run(a.Context(), call)
	a.must(err)
	a.messages = append(a.messages, workers.Message{Role: workers.RoleTool, CallID: call.ID, Text: r.Text})
	if r.Fault != fault || len(parts) > 0 && !strings.Contains(r.Text, parts[0]) {
		a.Errorf("%s %.80v: got %.400v, want fault %q and %q", name, in, r, fault, parts)
	}
}

func overwriting(name string) args { return args{"path": name, "content": "mine\n"} }

func TestWriteNeedsEveryPage(t *testing.T) {
	var distinct strings.Builder
	for i := range 6000 {
		fmt.Fprintln(&distinct, "l", i)
	}
	for _, content := range []string{distinct.String(), strings.Repeat("same\n", 6000)} {
		a := newTalker(t, files{"f": content, "sub/f": content})
		a.turn("write", overwriting("f"), faultUnseen, "lines 1-6000 of 6000")
		for _, offset := range []int{1, 1, 1, 4001} {
			a.turn("read", args{"path": "f", "offset": offset, "limit": 2000}, "")
		}
		a.turn("read", args{"path": "sub/f", "offset": 2001, "limit": 2000}, "")
		a.turn("write", overwriting("f"), faultUnseen, "offset=2001")
		a.holds("f", content)
		a.turn("read", args{"path": "f", "offset": 2001, "limit": 2000}, "")
		a.turn("write", overwriting("f"), "")
	}
}

func TestOwnChangesCountAsSeen(t *testing.T) {
	a := newTalker(t, files{"f": "a = 1\nb = 2\n", "unread": "a = 1, and more\n"})
	a.turn("read", args{"path": "f"}, "")
	a.turn("edit", change("f", "1", "3\nc = 4"), "")
	a.turn(ApplyPatch, patchOf("*** Update File: f\n-b = 2\n+b = 5"), "")
	a.Set = New(Config{Root: a.config.Root, Conversation: a.config.Conversation, Ledger: a.seen.file}) // a resume
	a.turn("write", overwriting("f"), "")
	a.turn("write", args{"path": "f", "content": "again\n"}, "")

	a.turn("edit", change("unread", "1", "2"), "")
	a.turn("write", overwriting("unread"), faultUnseen)

	a.turn("write", args{"path": "unread", "content": "a = 2, and more\n"}, "", "Nothing changed")
	a.turn("write", overwriting("unread"), "")

	a.messages = nil // a compaction
	a.turn("write", overwriting("f"), faultUnseen)
}

func TestWhatWasNotShownIsUnseen(t *testing.T) {
	long := strings.Repeat("x", 40_000)
	a := newTalker(t, files{"long": long + "\n", "key": "a\nk=hunter22\n", "binary": "\x00", "f": "a\nb\n", "empty": ""})
	a.config.Redact = func(s string) string { return strings.ReplaceAll(s, "hunter22", secret.Mark) }
	a.turn("read", args{"path": "key"}, "")
	a.turn("write", overwriting("key"), faultUnseen, "Line 2 holds a key")
	a.turn("write", overwriting("binary"), faultUnseen)
	a.turn("write", overwriting("empty"), "")

	for _, column := range []int{0, 2001, 2001 + maxSingleLineBytes} {
		a.turn("write", overwriting("long"), faultUnseen, "Line 1 is long")
		a.turn("read", args{"path": "long", "column": column}, "")
	}
	a.turn("write", overwriting("long"), "")

	a.turn("read", args{"path": "f"}, "")
	a.create(a.root, files{"f": "a\ntheirs\n"})
	a.turn("read", args{"path": "f", "limit": 1}, "")
	a.turn("write", overwriting("f"), faultUnseen, "lines 2-2")
	a.turn("bash", args{"command": "cat ./f"}, "")
	a.turn("write", overwriting("f"), "")
}

func TestAFileThatWasShownWholeMayBeReplaced(t *testing.T) {
	project := files{
		"numbers.json": "[[\n  1\n], [\n  1\n]]\n",
		"rows.tsv":     "1\ta\n1\ta\n2\tb\n",
		"crlf":         "a\r\nb\nc\rd\r\n",
		"utf16":        utf16("é\r\né\r\n"),
		"controls":     "\uFEFF\x1b[1ma\n\fb\n",
	}
	for name := range project {
		for _, shown := range []args{{"path": name}, {"path": name, "plain": true, "within": 1000}} {
			a := newTalker(t, project)
			a.turn("read", shown, "")
			a.turn("write", overwriting(name), "")
		}
	}
}

func TestAHereDocumentCountsAsSeen(t *testing.T) {
	a := newTalker(t, files{"old": "theirs\n"})
	a.turn("bash", args{"command": "cat > new <<'EOF'\na\n  b\nEOF\ncat >> old <<'EOF'\nc\nEOF"}, "")
	a.turn("write", overwriting("new"), "")
	a.turn("write", overwriting("old"), faultUnseen, "lines 1-1 of 2")
}

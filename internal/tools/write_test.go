//go:build unix

package tools

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestWriteKeepsTheFormat(t *testing.T) {
	for _, c := range []struct{ before, content, after string }{
		{"a\r\n", "x\ny\n", "x\r\ny\r\n"},
		{"a\n", "x\r\ny", "x\ny"},
		{"a\r\nb\nc\r\n", "a\nb\nC\n", "a\r\nb\nC\r\n"},
		{"\uFEFFa\n", "\uFEFFx\n", "\uFEFFx\n"},
		{utf16("a\r\n"), "é\n", utf16("é\r\n")},
		{"\x00\x01", "x\r\n", "x\r\n"},
		{"", "x\r\n", "x\r\n"},
		{"a\n", "", ""},
	} {
		a := newAgent(t, files{"f": c.before})
		if !a.says("write", args{"path": "f", "content": c.content}, "", "Replaced f").Changed {
			t.Errorf("%q: not reported as a change", c.before)
		}
		a.holds("f", c.after)
	}
}

func TestWrite(t *testing.T) {
	a := newAgent(t, files{"latin": "\xe9\n"})
	a.gives("write", args{"path": "a/b/c", "content": "1\n2\n"}, "Created a/b/c (2 lines).")
	if a.says("write", args{"path": "a/b/c", "content": "1\n2\n"}, "", "Nothing changed").Changed {
		t.Error("the same content was reported as a change")
	}
	a.gives("read", args{"path": "a/b"}, "c")
	a.says("write", args{"path": "a", "content": ""}, faultNotFile)
	a.says("write", args{"path": "new/", "content": ""}, faultNotFile)
	a.says("write", args{"path": "latin/x", "content": ""}, faultNotFound)
	a.says("write", args{"path": "latin", "content": "日"}, faultEncoding, "not valid UTF-8", "Use edit")
	a.holds("latin", "\xe9\n")
}

func TestStaleWriteIsRefused(t *testing.T) {
	a := newAgent(t, files{"f": "one\ntwo\n"})
	overwrite := args{"path": "f", "content": "mine\n"}
	a.must(os.Symlink("f", a.path("link")))
	a.call("read", args{"path": "link", "limit": 1})

	// What was read is remembered when the project moves.
	a.root = t.TempDir()
	a.create(a.root, files{"f": "one\nTWO\n"})
	a.says("write", overwrite, faultStale)
	a.says("edit", change("f", "one", "1"), "", "had changed")
	a.says("write", overwrite, faultStale)
	a.holds("f", "1\nTWO\n")

	a.call("read", args{"path": "f"})
	a.says("edit", change("f", "TWO", "2"), "")
	a.says("write", overwrite, "")
	a.create(a.root, files{"f": "theirs\n"})
	a.says("write", overwrite, faultStale)
	a.must(os.Remove(a.path("f")))
	a.says("write", overwrite, "", "Created")
}

func TestChangeDuringACallIsKept(t *testing.T) {
	a := newAgent(t, files{"f": "one\n"})
	a.config.BeforeWrite = func(rel string) error { return os.WriteFile(a.path(rel), []byte("theirs\n"), 0o644) }
	a.says("edit", change("f", "one", "1"), faultStale)
	a.says("write", args{"path": "g", "content": ""}, faultStale)
	a.holds("f", "theirs\n")
	a.gives("read", args{"path": "."}, "f\ng")
}

func TestLinksModeAndOwner(t *testing.T) {
	a := newAgent(t, files{"real/f": "one\n"})
	a.must(os.Symlink("real/f", a.path("link")))
	a.must(os.Symlink(a.path("real/new"), a.path("dangling")))
	a.must(os.Link(a.path("real/f"), a.path("hard")))
	a.must(os.Chmod(a.path("real/f"), 0o555))
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		a.must(os.Chown(a.path("real/f"), owner, owner))
	}
	var asked []string
	a.config.BeforeWrite = func(rel string) error { asked = append(asked, rel); return nil }
	a.says("edit", change("link", "one", "two"), "", "read-only", "hard links")
	a.says("write", args{"path": "dangling", "content": "new"}, "")
	a.holds("real/f", "two\n")
	a.holds("real/new", "new")
	a.holds("hard", "one\n")
	info, err := os.Stat(a.path("real/f"))
	a.must(err)
	if uid := info.Sys().(*syscall.Stat_t).Uid; info.Mode() != 0o555 || int(uid) != owner {
		t.Errorf("mode %v, owner %d", info.Mode(), uid)
	}
	if got := strings.Join(asked, " "); got != "real/f real/new" {
		t.Errorf("BeforeWrite saw %s", got)
	}

	a.config.BeforeWrite = func(string) error { return errors.New("not yours") }
	a.says("write", args{"path": "x/y", "content": ""}, faultRefused, "not yours")
	a.says("read", args{"path": "x"}, faultNotFound)
}

func TestRemoveTakesOnlyAFileThatIsAsTheAgentSawIt(t *testing.T) {
	a := newAgent(t, files{"unseen": "one\n"})
	a.says("write", args{"path": "unseen", "content": "one\n", "create": true}, faultStale)
	a.says("write", args{"path": "unseen", "content": "", "remove": true}, faultStale)
	a.call("write", args{"path": "changed", "content": "mine\n"})
	a.create(a.root, files{"changed": "theirs\n"})
	a.says("write", args{"path": "changed", "content": "", "remove": true}, faultStale)
	a.call("write", args{"path": "made", "content": "mine\n"})
	a.gives("write", args{"path": "made", "content": "", "remove": true}, "Removed made.")
	a.gives("read", args{"path": "."}, "changed\nunseen")
}

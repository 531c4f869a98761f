//go:build unix

package tools

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	a := newAgent(t, files{
		"abc": "a\r\nb\r\n\r\nd", "empty": "", "wide": utf16("é\r\n😀\r\n"), "latin": "caf\xe9\n", "mac": "a\rb\r",
		"binary": "\x7fELF\x00\x00", "dir/b/x": "", "dir/a": "", "dir/.git/x": "", "dir/new\nline": "",
	})
	a.gives("read", args{"path": "abc"}, "1\ta\n2\tb\n3\t\n4\td")
	a.gives("read", args{"path": "abc", "offset": 2, "limit": 2}, "2\tb\n3\t\n[Lines 2-3 of 4. Continue with offset=4.]")
	a.gives("read", args{"path": "abc", "offset": 4, "limit": 1}, "4\td")
	a.gives("read", args{"path": "empty"}, "[The file is empty.]")
	a.gives("read", args{"path": "wide"}, "1\té\n2\t😀")
	a.gives("read", args{"path": "latin"}, "1\tcaf\uFFFD\n"+
		"[This file is not valid UTF-8: \uFFFD stands for bytes that cannot be shown. Change it with edit, and add only ASCII text. Leave the character after a \uFFFD alone: it may belong to those bytes.]")
	a.gives("read", args{"path": "mac"}, "1\ta\n2\tb")
	a.gives("read", args{"path": "dir"}, "a\nb/\n\"new\\nline\"")
	a.gives("read", args{"path": "dir", "offset": 2, "limit": 1}, "b/\n[Names 2-2 of 3. Continue with offset=3.]")
	a.says("read", args{"path": "abc", "offset": 5}, faultArguments, "only 4 lines")
	a.says("read", args{"path": "binary"}, faultBinary, "6 bytes")
	a.says("read", args{}, faultArguments, "path is missing")
}

func TestPagesJoinUp(t *testing.T) {
	var content, want, got strings.Builder
	for n := 1; n <= 9000; n++ {
		fmt.Fprintf(&content, "línea %d\n", n)
		fmt.Fprintf(&want, "%d\tlínea %d\n", n, n)
	}
	long := strings.Repeat("é日😀", 10_000)
	a := newAgent(t, files{"lines": content.String(), "long": long})
	for offset := 1; offset > 0; {
		body, note, _ := strings.Cut(a.call("read", args{"path": "lines", "offset": offset}).Text, "\n[")
		got.WriteString(body + "\n")
		offset = numberAfter(note, "offset=")
	}
	if got.String() != want.String() {
		t.Error("the pages of a long file do not add up to it")
	}
	got.Reset()
	for in := (args{"path": "long"}); in["column"] != 0; {
		body, note, _ := strings.Cut(a.call("read", in).Text, "… [")
		got.WriteString(strings.TrimPrefix(body, "1\t"))
		in["column"] = numberAfter(note, "column=")
	}
	if got.String() != long {
		t.Error("the pages of a long line do not add up to it")
	}
}

func numberAfter(s, key string) (n int) {
	_, after, _ := strings.Cut(s, key)
	_, _ = fmt.Sscanf(after, "%d", &n)
	return n
}

func TestHugeLineIsNotLoaded(t *testing.T) {
	a := newAgent(t, files{"huge": strings.Repeat("x", 32<<20) + "needle\nsecond\nthird\n"})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	a.gives("read", args{"path": "huge", "offset": 2, "limit": 1}, "2\tsecond\n[Lines 2-2 of a very large file. Continue with offset=3.]")
	a.says("grep", args{"pattern": "needle|third"}, "", "huge:1:…xxx", "xneedle\nhuge:3:third")
	a.says("edit", change("huge", "second", "2"), faultTooLarge)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20 {
		t.Errorf("allocated %d bytes", used)
	}
	a.must(os.Truncate(a.path("huge"), 20<<20))
	a.says("write", args{"path": "huge", "content": ""}, faultStale)
}

//go:build unix

package tools

import (
	"strings"
	"testing"
)

// legacy holds a few words in each of some legacy encodings.
var legacy = map[string]string{
	"Shift-JIS":    "\x95\x5c\x8e\xa6\x83\x65\x83\x58\x83\x67", // 表示テスト
	"GBK":          "\xd6\xd0\xce\xc4\xd2\xbb\x81\x40",         // 中文一丂
	"Windows-1251": "\xcf\xf0\xe8\xe2\xe5\xf2",                 // Привет
	"Windows-1252": "caf\xe9 \x80",                             // café €
}

func TestLegacyEncodings(t *testing.T) {
	for name, words := range legacy {
		t.Run(name, func(t *testing.T) {
			source := "// " + words + "\r\nlimit = 5\r\n"
			a := newAgent(t, files{"f": source})
			shown := a.says("read", args{"path": "f"}, "", "\uFFFD", "2\tlimit = 5\n", "not valid UTF-8").Text
			comment, _, _ := strings.Cut(strings.TrimPrefix(shown, "1\t"), "\n")
			a.says("read", args{"path": "f", "offset": 2}, "", "not valid UTF-8")
			a.says("read", args{"path": "f", "plain": true, "within": 1000}, faultEncoding, "f is not valid UTF-8 at line 1")
			a.gives("grep", args{"pattern": "^//"}, "f:1:"+comment)

			a.says("edit", change("f", "= 5", "= 5° ± 1"), faultEncoding, "'°' cannot be added", "escape sequence")
			a.says("edit", change("f", comment, "/*"+comment[2:]+" */"), faultEncoding, "separate edit")
			a.says("write", args{"path": "f", "content": "limit = 6\n"}, faultEncoding, "Use edit", "iconv")
			a.holds("f", source)

			a.gives("edit", change("f", comment+"\nlimit = 5", comment+" (old)\nlimit = 6\nstep = 1"), "Edited f at line 1.")
			a.holds("f", "// "+words+" (old)\r\nlimit = 6\r\nstep = 1\r\n")
			a.gives("edit", change("f", comment+" (old)", "// new"), "Edited f at line 1.")
			a.gives("read", args{"path": "f", "limit": 1}, "1\t// new\n[Lines 1-1 of 3. Continue with offset=2.]")
		})
	}
}

func TestEditDoesNotSplitALegacyCharacter(t *testing.T) {
	for name, c := range map[string]struct{ line, from, to string }{
		"Shift-JIS backslash": {"a\\b \x95\x5c", `\`, "/"},
		"Shift-JIS letter":    {"\x83\x65", "e", "x"},
		"GBK at sign":         {"\x81\x40", "@", "#"},
		"first byte removed":  {"(\x95\x5c)", "(\uFFFD", "("},
		"text put between":    {"(\x95\x5c)", "(\uFFFD", "(\uFFFD "},
		"second byte removed": {"(\xd6\xd0)", "\uFFFD)", ")"},
		"GB18030 digit":       {"\x81\x30\x81\x31", "1", "2"},
		"GB18030 second half": {"\x81\x30\x81\x31", "0\uFFFD1", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			source := "\n" + c.line + "\n"
			a := newAgent(t, files{"f": source})
			in := change("f", c.from, c.to)
			in["replace_all"] = true
			a.says("edit", in, faultEncoding, "at line 2", "split a character")
			a.holds("f", source)
		})
	}
}

func TestLargeFileThatIsInvalidOnlyAtItsEnd(t *testing.T) {
	long := strings.Repeat("x", maxEditBytes)
	a := newAgent(t, files{"latin": long + "\ncaf\xe9\n", "valid": long + "\ncaf\uFFFD\n"})
	a.says("read", args{"path": "latin", "offset": 2}, "", "not valid UTF-8")
	a.says("write", args{"path": "latin", "content": "é"}, faultEncoding)
	a.gives("read", args{"path": "valid", "offset": 2}, "2\tcaf\uFFFD")
	a.says("write", args{"path": "valid", "content": "é"}, "", "Replaced")
}

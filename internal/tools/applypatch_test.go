//go:build unix

package tools

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/text/secret"
)

func patchOf(body string) args { return args{"patch": "*** Begin Patch\n" + body + "\n*** End Patch"} }

func TestPatchChunks(t *testing.T) {
	const twins = "def a():\n    return 1\n\ndef b():\n    return 1\n\ndef c():\n    return 1\n"
	for name, c := range map[string]struct{ file, chunks, want, fault string }{
		"plain":            {"a\nb\nc\n", " a\n-b\n+x\n c", "a\nx\nc\n", ""},
		"crlf":             {"a\r\nb\nc\r\n", " a\n+x\n b", "a\r\nx\nb\nc\r\n", ""},
		"utf-16":           {utf16("a\r\nb\r\n"), "-b\n+é", utf16("a\r\né\r\n"), ""},
		"no final newline": {"a\nb", "-b\n+x", "a\nx", ""},
		"anchor":           {twins, "@@ def b():\n-    return 1\n+    return 2", strings.Replace(twins, "1\n\ndef c", "2\n\ndef c", 1), ""},
		"stacked anchors":  {"A:\n f:\n  x\nB:\n f:\n  x\n", "@@ B:\n@@ f:\n-  x\n+  y", "A:\n f:\n  x\nB:\n f:\n  y\n", ""},
		"after a chunk":    {"x\nm\nx\n", "-m\n+n\n@@\n-x\n+y", "x\nn\ny\n", ""},
		"out of order":     {"a\nb\n", "-b\n+y\n@@\n-a\n+x", "x\ny\n", ""},
		"end of file":      {"x\nx\n", "-x\n+y\n*** End of File", "x\ny\n", ""},
		"blank at the end": {"a\nb\n", " a\n-b\n+x\n ", "a\nx\n", ""},
		"only numbers":     {"a\nc\n", "@@ -1,0 +2 @@\n+b", "a\nc\n", faultArguments},
		"append":           {"a\n", "@@\n+b", "a\nb\n", ""},
		"below an anchor":  {"a\nc\n", "@@ a\n+b", "a\nb\nc\n", ""},
		"other indent":     {"f {\n\ta\n}\n", " f {\n     a\n+    b\n }", "f {\n\ta\n\tb\n}\n", ""},
		"lookalikes":       {"“a”\u00A0b \nc\n", " \"a\" b\n-c\n+d", "“a”\u00A0b \nd\n", ""},
		"several":          {twins, "-    return 1\n+    return 2", twins, faultAmbiguous},
		"several in block": {"f:\n x\n x\n", "@@ f:\n- x\n+ y", "f:\n x\n x\n", faultAmbiguous},
		"overlap":          {"a\n", "-a\n+x\n@@\n-a\n+y", "a\n", faultAmbiguous},
		"missing anchor":   {"a\n", "@@ z\n-a\n+x", "a\n", faultNoMatch},
		"missing":          {"a\n", "-z\n+x", "a\n", faultNoMatch},
		"only context":     {"a\n", " a", "a\n", faultNoChange},
		"legacy encoding":  {"\xe9\na\n", "-a\n+é", "\xe9\na\n", faultEncoding},
		"a key's mark":     {"a\n", "-a\n+" + secret.Mark, "a\n", faultRefused},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, files{"f": c.file})
			a.says(ApplyPatch, patchOf("*** Update File: f\n"+c.chunks), c.fault)
			a.holds("f", c.want)
		})
	}
}

const wholePatch = "*** Add File: d/new\n+n\n*** Update File: a\n-a\n+A\n*** Update File: run\n*** Move to: d/run\n-r\n+R\n*** Delete File: old"

func TestPatchIsAllOrNone(t *testing.T) {
	project := files{"a": "a\n", "run": "r\n", "old": "o\n", ".git/config": ""}
	a := newAgent(t, project)
	a.must(os.Chmod(a.path("run"), 0o755))
	a.must(os.Symlink("a", a.path("link")))
	untouched := func() {
		t.Helper()
		for name, content := range project {
			a.holds(name, content)
		}
		a.says("read", args{"path": "d/new"}, faultNotFound)
		a.says("read", args{"path": "d/run"}, faultNotFound)
	}
	for last, fault := range map[string]string{
		"*** Update File: a\n-z\n+y": faultNoMatch,
		"*** Delete File: gone":      faultNotFound,
		"*** Delete File: link":      faultNotFile,
		"*** Add File: ../x\n+x":     faultOutside,
		"*** Add File: .git/x\n+x":   faultProtected,
	} {
		a.says(ApplyPatch, patchOf(wholePatch+"\n"+last), fault, "no file was changed")
		untouched()
	}
	a.config.BeforeWrite = func(rel string) error {
		if rel == "old" {
			return errors.New("not yours")
		}
		return nil
	}
	a.says(ApplyPatch, patchOf(wholePatch), faultRefused, "not yours")
	untouched()

	// The last file changes under the patch, once the others have been written.
	project["old"] = "theirs\n"
	a.config.BeforeWrite = func(string) error { return os.WriteFile(a.path("old"), []byte("theirs\n"), 0o644) }
	a.says(ApplyPatch, patchOf(wholePatch), faultStale, "no file was changed")
	untouched()

	a.config.BeforeWrite = nil
	a.gives(ApplyPatch, args{"input": patchOf(wholePatch)["patch"]}, "Created d/new.\nEdited a.\nMoved run to d/run.\nDeleted old.")
	a.gives("read", args{"path": "."}, "a\nd/\nlink")
	a.holds("d/run", "R\n")
	info, err := os.Stat(a.path("d/run"))
	if err != nil || info.Mode() != 0o755 {
		t.Errorf("the moved file has %v, %v", info, err)
	}
}

func TestPatchHasOnlyThePowersOfOtherTools(t *testing.T) {
	a := newTalker(t, files{"f": "a\n", "g": "b\n"})
	granted := "edit"
	a.config.Granted = func(tool string) bool { return strings.Contains(granted, tool) }
	for _, body := range []string{"*** Add File: n\n+n", "*** Delete File: f", "*** Update File: f\n*** Move to: n"} {
		a.says(ApplyPatch, patchOf(body), faultRefused, "write tool")
	}
	granted = "write"
	a.says(ApplyPatch, patchOf("*** Update File: f\n-a\n+x"), faultRefused, "edit tool")
	a.says(ApplyPatch, patchOf("*** Delete File: f"), faultUnseen)

	granted = "write edit bash"
	for _, body := range []string{"*** Add File: f\n+n", "*** Delete File: f\n*** Add File: f\n+n", "*** Update File: g\n*** Move to: f"} {
		a.says(ApplyPatch, patchOf(body), faultUnseen)
	}
	a.config.Approve = func(_ context.Context, command string) error { return errors.New("not " + command) }
	a.says(ApplyPatch, patchOf("*** Delete File: f"), faultRefused, "not rm f")
	a.turn("read", args{"path": "f"}, "")
	a.says(ApplyPatch, patchOf("*** Delete File: f"), "")
}

func TestEditsAreAllOrNone(t *testing.T) {
	a := newAgent(t, files{"f": "a\r\nb\r\nb\r\n"})
	first := args{"old_string": "a", "new_string": "x\ny"}
	with := func(second args) args { return args{"path": "f", "edits": []args{first, second}} }
	a.says("edit", with(args{"old_string": "b", "new_string": "c"}), faultAmbiguous, "Edit 2 of 2")
	a.says("edit", with(args{"old_string": "b"}), faultArguments, "new_string is missing")
	a.says("edit", with(args{"old_string": "x\ny", "new_string": "a"}), faultNoChange)
	a.says("edit", args{"path": "f", "old_string": "a"}, faultArguments, "new_string is missing")
	a.says("edit", args{"path": "f", "old_string": "b", "new_string": "c", "edits": []args{first}}, faultArguments, "either")
	a.holds("f", "a\r\nb\r\nb\r\n")

	in := with(args{"old_string": "b", "new_string": "c", "replace_all": true})
	in["old_string"] = ""
	a.gives("edit", in, "Edited f with 2 edits:\nat line 1.\nin 2 places.")
	a.holds("f", "x\r\ny\r\nc\r\nc\r\n")
}

func TestEditOfTextThatOnlyLooksTheSame(t *testing.T) {
	for name, c := range map[string]struct{ file, from, to, want, fault, says string }{
		"no-break space": {"é 10\u00A0kg net\n", "10 kg net", "12 kg gross", "é 12\u00A0kg gross\n", "", "no-break space (U+00A0)"},
		"curly in file":  {"say “a” it’s b\n", `"a" it's b`, `"x" it's y`, "say “x” it’s y\n", "", "U+201C"},
		"curly typed":    {"x = \"a\"\n", "x = “a”", "x = “b”", "x = \"b\"\n", "", "Your text has"},
		"decomposed":     {"cafe\u0301 one\n", "café one", "café two", "cafe\u0301 two\n", "", "U+0301"},
		"composed":       {"café one\n", "cafe\u0301 one", "cafe\u0301 two", "café two\n", "", "U+0301"},
		"twice":          {"a\u00A0b\na\u00A0b\n", "a b", "c", "a\u00A0b\na\u00A0b\n", faultNoMatch, "U+00A0"},
		"invisible":      {"some\u200Bthing\n", "something", "c", "some\u200Bthing\n", faultNoMatch, "U+200B"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, files{"f": c.file})
			a.says("edit", change("f", c.from, c.to), c.fault, c.says)
			a.holds("f", c.want)
		})
	}
}

func TestEachToolReportsTheSyntaxErrorThatItIntroduced(t *testing.T) {
	a := newAgent(t, files{"a.go": "package p\n", "b.yaml": "a: 1\n"})
	a.says("edit", change("a.go", "p\n", "p\nfunc (\n"), "", "Go syntax error at or near line 2")
	a.gives("edit", change("a.go", "package p", "package q"), "Edited a.go at line 1.")
	a.says("write", args{"path": "c.json", "content": "[1,]"}, "", "JSON syntax error")
	a.says(ApplyPatch, patchOf("*** Update File: b.yaml\n+b: c: d"), "", "YAML syntax error at or near line 2")
}

func TestInstalledCheckersRunNoneOfTheProject(t *testing.T) {
	for program, c := range map[string]struct{ name, sound, broken string }{
		"python3": {"a.py", "open('RAN', 'w')\n", "def f(:\n"},
		"node":    {"a.js", "import fs from 'fs'; fs.writeFileSync('RAN', '')\n", "let = = 1\n"},
		"bash":    {"a.sh", "touch RAN\n", "fi\n"},
		"ruby":    {"a.rb", "BEGIN { File.write('RAN', '') }\n", "def f(]\n"},
		"php":     {"a.php", "<?php touch('RAN');\n", "function (]\n"},
	} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			ran := filepath.Join(t.TempDir(), "ran")
			a := newAgent(t, files{"ast.py": "open('" + ran + "', 'w')\n", "bin/" + program: "#!/bin/sh\ntouch " + ran + "\n"})
			if program != "bash" { // which is also the shell of every command
				a.must(os.Chmod(a.path("bin/"+program), 0o755))
				t.Setenv("PATH", a.path("bin")+":"+os.Getenv("PATH"))
			}
			prepared := false
			a.config.Prepare = func(*proc.Command) { prepared = true }
			a.config.SpillDir = t.TempDir()
			sound := strings.ReplaceAll(c.sound, "RAN", ran)
			a.gives("write", args{"path": c.name, "content": sound}, "Created "+c.name+" (1 line).")
			a.says("write", args{"path": c.name, "content": sound + c.broken}, "", "syntax error at or near line 2")
			if _, err := os.Stat(ran); err == nil || !prepared {
				t.Errorf("the project's code ran: %t; the checker was confined: %t", err == nil, prepared)
			}
		})
	}
}

func FuzzPlanLookalike(f *testing.F) {
	f.Add("e\u0301 “a”", "é \"a", "é \"b")
	f.Fuzz(func(t *testing.T, doc, from, to string) {
		edits, _, _ := planLookalike(doc, editArgs{Old: from, New: to})
		for _, e := range edits {
			if e.Start > e.End || e.End > len(doc) {
				t.Errorf("got %+v", e)
			}
		}
	})
}

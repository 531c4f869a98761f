//go:build unix

package tools

import (
	"bytes"
	"compress/zlib"
	"image"
	"image/gif"
	"image/png"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestReadOtherRanges(t *testing.T) {
	a := newAgent(t, files{"f": "a\nb\nc\n"})
	a.says("read", args{"path": "f", "offset": 2, "end_line": 2}, "", "2\tb\n[Lines 2-2")
	a.gives("read", args{"path": "f", "view_range": []int{2, -1}}, "2\tb\n3\tc")
	a.says("read", args{"path": "f", "view_range": []int{3, 2}}, faultArguments)
	a.says("read", args{"path": "f", "view_range": []int{3}}, faultArguments)
	a.says("read", args{"path": "f", "end_line": 3, "limit": 1}, faultArguments)
}

func TestReadOutline(t *testing.T) {
	a := newAgent(t, files{"a.go": "package a\nfunc F() {\n}\n", "long.py": strings.Repeat("def f():\n  pass\n", 5000), "txt": "x"})
	a.gives("read", args{"path": "a.go", "outline": true}, "2-3\tfunc F()\n[An outline of 3 lines. Read a part with offset and limit.]")
	a.says("read", args{"path": "long.py", "outline": true}, "", "Continue with offset=")
	a.says("read", args{"path": "long.py", "outline": true, "offset": 9999}, "", "9999-10000\tdef f():\n[An")
	a.says("read", args{"path": "txt", "outline": true}, "", "No declarations")
	a.says("read", args{"path": ".", "outline": true}, faultArguments)

	a.says("read", args{"path": "a.go"}, "")
	a.create(a.root, files{"a.go": "package a\n"})
	a.says("read", args{"path": "a.go", "outline": true}, "")
	a.says("write", args{"path": "a.go", "content": ""}, faultStale)
}

func TestReadImage(t *testing.T) {
	var moving, noisy strings.Builder
	noise := image.NewRGBA(image.Rect(0, 0, 1200, 1200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix) // it never fails
	a := newAgent(t, nil)
	a.must(gif.Encode(&moving, image.NewGray(image.Rect(0, 0, 4, 4)), nil))
	a.must(png.Encode(&noisy, noise))
	small := fixture.PNG(30, 20)
	a.create(a.root, files{
		"misnamed.jpg": small, "wide.png": fixture.PNG(9000, 90), "a.gif": moving.String(), "noise.png": noisy.String(),
		"cut.png": small[:50], "bomb.gif": "GIF89a\xff\xff\xff\xff\x00\x00\x00", "text.gif": "GIF89a is a format\n",
		"keyed.png": small + "hunter2", "private.png": small,
	})
	a.config.Redact = func(s string) string { return strings.ReplaceAll(s, "hunter2", "x") }
	a.config.Hidden = func(rel string, _ bool) bool { return rel == "private.png" }
	for name, want := range map[string][2]string{
		"misnamed.jpg": {"image/png", "30x20 pixels"}, "wide.png": {"image/png", "scaled down to 2000x20"},
		"a.gif": {"image/png", "first frame"}, "noise.png": {"image/jpeg", "1200x1200"}, "keyed.png": {"image/png", "30x20"},
	} {
		got := a.says("read", args{"path": name}, "", want[1]).Media
		if len(got) != 1 || got[0].Type != want[0] || len(got[0].Data) > 3_750_000 || bytes.Contains(got[0].Data, []byte("hunter2")) {
			t.Errorf("%s gave %.100v", name, got)
		}
	}
	a.says("read", args{"path": "cut.png"}, faultBinary, "damaged")
	a.says("read", args{"path": "bomb.gif"}, faultBinary, "65535x65535")
	a.says("read", args{"path": "private.png"}, faultPrivate)
	a.says("read", args{"path": "wide.png", "within": 1000}, faultBinary, "only a call of read")
	a.gives("read", args{"path": "text.gif"}, "1\tGIF89a is a format")
}

func TestReadPDF(t *testing.T) {
	if _, err := exec.LookPath("pdftotext"); err != nil {
		t.Skip("pdftotext is not installed")
	}
	a := newAgent(t, files{
		"a.pdf": fixture.PDF("first", "second"), "long.pdf": fixture.PDF(slices.Repeat([]string{"more"}, 21)...),
		"keyed.pdf": fixture.PDF(`hunt\145r2`), "scan.pdf": fixture.PDF(""), "bad.pdf": "%PDF-1.4\n",
	})
	a.config.Redact = func(s string) string { return strings.ReplaceAll(s, "hunter2", "hidden") }
	fixture.Contains(t, a.says("read", args{"path": "a.pdf"}, "", "2 pages").Media[0].Text, "3\t[page 2 of 2]\n4\tsecond")
	fixture.Contains(t, a.says("read", args{"path": "scan.pdf"}, "").Media[0].Text, "may be a scan")
	a.gives("read", args{"path": "a.pdf", "offset": 4}, "4\tsecond")
	a.says("read", args{"path": "bad.pdf"}, faultBinary, "damaged")
	for name, want := range map[string]string{"long.pdf": "[page 21 of 21]", "keyed.pdf": "2\thidden"} {
		if got := a.says("read", args{"path": name}, "", "Only the text", want); got.Media != nil {
			t.Errorf("%s was sent", name)
		}
	}
}

func TestReadPDFWithoutPoppler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var packed strings.Builder
	a := newAgent(t, nil)
	w := zlib.NewWriter(&packed)
	_, err := w.Write([]byte(strings.Repeat("<</Type /Page>>", 30)))
	a.must(err)
	a.must(w.Close())
	a.create(a.root, files{"a.pdf": fixture.PDF("a", "b"), "long.pdf": "%PDF-1.5\n<</Type/ObjStm>>stream\n" + packed.String()})
	fixture.Contains(t, a.says("read", args{"path": "a.pdf"}, "", "2 pages").Media[0].Text, "poppler-utils")
	a.says("read", args{"path": "long.pdf"}, faultBinary, "pages, and the limit is 20", "poppler-utils")
}

var sampleNotebook = strings.ReplaceAll(`{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "a",
   "metadata": {},
   "source": [
    "# Caf\u00e9\n",
    "![](data:image/png;base64,DATA) plot"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "id": "b",
   "metadata": {"n": 1.0},
   "outputs": [{"output_type": "display_data", "data": {"image/png": "DATA", "text/plain": ["<Figure>"]}}],
   "source": [
    "x = \"a\"\n",
    "show(x)"
   ]
  }
 ],
 "metadata": {"kernel": "python2"},
 "nbformat": 4,
 "nbformat_minor": 4
}
`, "DATA", strings.Repeat("QUJD", 100))

func TestReadNotebook(t *testing.T) {
	huge := strings.Replace(sampleNotebook, `"image/png": "`, `"image/png": "`+strings.Repeat("A", maxEditBytes), 1)
	a := newAgent(t, files{"a.ipynb": sampleNotebook, "huge.ipynb": huge})
	for _, name := range []string{"a.ipynb", "huge.ipynb"} {
		got := a.says("read", args{"path": name}, "", "1\t[cell 1: markdown]\n2\t# Café\n",
			"4\t[cell 2: code]\n5\tx = \"a\"\n6\tshow(x)\n7\t[output]\n8\t[image/png, not shown]\n9\t<Figure>\n[A notebook")
		fixture.Lacks(t, got.Text, "QUJD")
	}
	a.says("read", args{"path": "a.ipynb", "outline": true}, "", "4-9\t[cell 2: code] x = \"a\"")
	a.says("edit", change("huge.ipynb", "show(x)", "draw(x)"), "")
	if fixture.Read(a.root, "huge.ipynb") != strings.Replace(huge, "show(x)", "draw(x)", 1) {
		t.Error("a large notebook was not edited in place")
	}
}

func TestEditNotebook(t *testing.T) {
	const added = `  },
  {
   "cell_type": "code",
   "execution_count": null,
   "metadata": {},
   "outputs": [],
   "source": [
    "import os"
   ]
  },
`
	codeCell := sampleNotebook[strings.Index(sampleNotebook, ",\n  {"):strings.Index(sampleNotebook, "\n ],")]
	// Each row has an edit, and what it does to the file.
	for _, row := range [][4]string{
		{"x = \"a\"\nshow", "if x < 1:\n\ty = \"\\\"\nshow", `"x = \"a\"\n",`, `"if x < 1:\n",` + "\n    " + `"\ty = \"\\\"\n",`},
		{" plot", " chart", " plot", " chart"},
		{"[cell 2: code]", "[cell: code]\nimport os\n[cell 2: code]", "  },\n", added},
		{"[cell 2: code]", "[cell 2: code]\nimport os\n[cell 3: code]", "  },\n", added},
		{"[cell 2: code]\nx = \"a\"\nshow(x)\n[output]\n[image/png, not shown]\n<Figure>\n", "", codeCell, ""},
		{"python2", "python3", "python2", "python3"},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			a := newAgent(t, files{"a.ipynb": strings.ReplaceAll(sampleNotebook, "\n", lineEnd)})
			a.says("edit", change("a.ipynb", row[0], row[1]), "")
			a.holds("a.ipynb", strings.ReplaceAll(strings.Replace(sampleNotebook, row[2], row[3], 1), "\n", lineEnd))
		}
	}

	a := newAgent(t, files{"a.ipynb": sampleNotebook, "broken.ipynb": "<<<<<<<\n=======\n"})
	a.says("edit", change("a.ipynb", "<Figure>", "<Plot>"), faultRefused, "[output] cannot be edited")
	a.says("edit", change("a.ipynb", "[cell 1: markdown]\n", ""), faultRefused, "must be in a cell")
	a.says("edit", change("a.ipynb", `"python2"`, `"python2`), faultRefused, "valid notebook")
	a.says("edit", change("a.ipynb", "absent", "x"), faultNoMatch)
	a.holds("a.ipynb", sampleNotebook)
	a.says("write", args{"path": "new.ipynb", "content": "[cell 1: code]\nx"}, faultRefused, "valid notebook")
	a.says("write", args{"path": "new.ipynb", "content": `{"cells": [{}], "nbformat": 4}`}, faultRefused, "cell 1")
	a.says("write", args{"path": "new.ipynb", "content": sampleNotebook}, "")
	a.says("edit", change("broken.ipynb", "=======\n", ""), "")
}

func TestNotebookTakesEditsAndPatches(t *testing.T) {
	a := newAgent(t, files{"a.ipynb": sampleNotebook})
	a.says("edit", args{"path": "a.ipynb", "edits": []args{
		{"old_string": "show(x)", "new_string": "draw(x)"},
		{"old_string": " plot", "new_string": " chart"},
	}}, "")
	a.says("apply_patch", args{"patch": "*** Begin Patch\n*** Update File: a.ipynb\n@@\n-x = \"a\"\n+x = \"b\"\n*** End Patch"}, "")
	a.holds("a.ipynb", strings.NewReplacer("show(x)", "draw(x)", " plot", " chart", `\"a\"`, `\"b\"`).Replace(sampleNotebook))
	a.says("apply_patch", args{"patch": "*** Begin Patch\n*** Add File: b.ipynb\n+x\n*** End Patch"}, faultRefused, "valid notebook")
	a.says("apply_patch", args{"patch": "*** Begin Patch\n*** Delete File: a.ipynb\n*** End Patch"}, "")
}

package catalog

import (
	"os"
	"slices"
	"strings"
	"testing"
)

var entries = []Entry{
	{Name: "notes", Description: "Keeps notes, even on a PDF."},
	{Name: "pdf", Description: "Fills forms.", Path: "/s/pdf"},
	{Name: "debugging", Description: "Finds why slow queries or C++ classes fail."},
	{Name: "translator", Description: "把文档翻译成英文"},
	{Name: "refactor", Description: "Tidies C code."},
}

func names(list []Entry) string {
	var s []string
	for _, e := range list {
		s = append(s, e.Name)
	}
	return strings.Join(s, " ")
}

func TestLine(t *testing.T) {
	for e, want := range map[Entry]string{
		{"a", "One\ntwo.", "/p"}:                   "- a: One two. (/p)",
		{"a", "Plans. Examples: <example>x", ""}:   "- a: Plans.",
		{"a", strings.Repeat("语", maxRunes+1), ""}: "- a: " + strings.Repeat("语", maxRunes-1) + "…",
		{"a", "", ""}: "- a",
	} {
		if got := Line(e); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSearchAndRank(t *testing.T) {
	for query, want := range map[string]string{
		"merge the PDFs": "pdf notes", "debug": "debugging", "a query": "debugging", "class": "debugging",
		"c++": "debugging", "请翻译这个": "translator", "translation": "translator", "refactoring": "refactor",
		"the": "", "": "",
	} {
		if got := names(Search(entries, query)); got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
	if got := names(Rank(entries, "translate")); got != "translator notes pdf debugging refactor" {
		t.Errorf("got %q", got)
	}
}

func TestFit(t *testing.T) {
	if shown, omitted := Fit(entries, "pdf", 1000); !slices.Equal(shown, entries) || omitted != 0 {
		t.Errorf("got %v, %d", shown, omitted)
	}
	if shown, omitted := Fit(entries, "pdf", len(Line(entries[1]))+1); names(shown) != "pdf" || omitted != 4 {
		t.Errorf("got %v, %d", shown, omitted)
	}
}

func TestWriteIndex(t *testing.T) {
	dir := t.TempDir() + "/new"
	for range 2 {
		path, err := WriteIndex(dir, []Entry{{"a", "One\n<example>two", "/p"}})
		if data, _ := os.ReadFile(path); err != nil || string(data) != "- a: One <example>two (/p)\n" {
			t.Fatalf("got %q, %v", data, err)
		}
		if err := os.Truncate(path, 3); err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("got %v", files)
	}
}

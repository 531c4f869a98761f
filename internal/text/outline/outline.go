// Package outline finds the declarations or headings of a file, and the lines that each takes.
package outline

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	markdown "github.com/yuin/goldmark/ast"
	source "github.com/yuin/goldmark/text"

	"github.com/muster/muster/internal/text"
)

// An Entry is one declaration or section.
type Entry struct {
	// First and Last are its lines, from 1.
	First, Last int
	// Text is its head, on one line.
	Text string
}

// Of returns the outline of the file called name, in the order of its lines, which end in LF.
// It is exact for valid Go and for Markdown, and otherwise goes by indentation.
func Of(name, content string) []Entry {
	switch strings.ToLower(path.Ext(name)) {
	case ".go":
		if entries, err := ofGo(content); err == nil {
			return entries
		}
	case ".md", ".markdown", ".mdx":
		return ofMarkdown(content)
	}
	return byIndent(strings.Split(content, "\n"))
}

func ofGo(content string) ([]Entry, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", content, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	// A line directive must not move the numbers.
	position := func(p token.Pos) token.Position { return files.PositionFor(p, false) }
	between := func(from, to token.Pos) string { return content[position(from).Offset:position(to).Offset] }
	var entries []Entry
	add := func(node ast.Node, head string) {
		head = strings.TrimRight(text.OneLine(head), " {")
		entries = append(entries, Entry{First: position(node.Pos()).Line, Last: position(node.End()).Line, Text: head})
	}
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			add(d, between(d.Pos(), d.Type.End()))
		case *ast.GenDecl:
			if d.Tok == token.IMPORT {
				continue
			}
			for _, spec := range d.Specs {
				firstLine, _, _ := strings.Cut(between(spec.Pos(), spec.End()), "\n")
				add(spec, d.Tok.String()+" "+firstLine)
			}
		}
	}
	return entries, nil
}

var frontMatter = text.Regexp(`^---\n(?s:.*?)\n---\n`)

func ofMarkdown(content string) []Entry {
	skipped := frontMatter().FindString(content)
	body := []byte(content[len(skipped):])
	var starts []int // of the lines of body
	at := 0
	for line := range strings.Lines(content[len(skipped):]) {
		starts = append(starts, at)
		at += len(line)
	}
	before := strings.Count(skipped, "\n")

	var entries []Entry
	var open [7]int // for each level, the number of the entry whose section has not ended, or 0
	for node := goldmark.DefaultParser().Parse(source.NewReader(body)).FirstChild(); node != nil; node = node.NextSibling() {
		heading, ok := node.(*markdown.Heading)
		if !ok || heading.Lines().Len() == 0 {
			continue
		}
		linesBegun, _ := slices.BinarySearch(starts, heading.Lines().At(0).Start+1)
		first := before + linesBegun
		for level := heading.Level; level < len(open); level++ {
			if open[level] > 0 {
				entries[open[level]-1].Last = first - 1
			}
			open[level] = 0
		}
		title := strings.Repeat("#", heading.Level) + " " + text.OneLine(string(heading.Lines().Value(body)))
		entries = append(entries, Entry{First: first, Last: before + len(starts), Text: title})
		open[heading.Level] = len(entries)
	}
	return entries
}

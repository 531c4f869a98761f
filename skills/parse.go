package skills

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/muster/muster/internal/defs/frontmatter"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

const (
	// maxName holds the standard's 64 characters in any script.
	maxName = 256
	// maxParagraph is the standard's limit on a description, applied to one taken from the body.
	maxParagraph = 1024
)

// manualKey keeps a skill from models.
const manualKey = "disable-model-invocation"

// knownKeys are the fields of the standard, of Claude Code and of muster.
var knownKeys = []string{
	"name", "description", "license", "compatibility", "metadata", "allowed-tools", "disallowed-tools",
	"disable-model-invocation", "user-invocable", "context", "agent", "when_to_use", "paths", "argument-hint",
	"arguments", "model", "effort", "hooks", "triggers", "required_tools", "priority",
}

// usedKeys are those whose values muster uses.
var usedKeys = []string{
	"name", "description", "when_to_use", "arguments", "disable-model-invocation", "triggers", "required_tools", "priority",
}

func parseFront(source string) (frontmatter.Doc, error) {
	return frontmatter.ParseOnly(source, knownKeys, usedKeys)
}

// parsed is what one file gave. skill.Name is empty if it is no skill.
type parsed struct {
	skill    Skill
	problems []Problem
	// sum tells an edit of the body from a mere touch.
	sum uint32
}

func (p *parsed) report(kind ProblemKind, path, format string, args ...any) {
	p.problems = append(p.problems, Problem{Path: path, Kind: kind, Message: fmt.Sprintf(format, args...)})
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readFront reads a plain UTF-8 file that has a description without decoding or keeping its
// body, which would be most of the cost of a scan. Any other file is not ok.
func readFront(path string) (doc frontmatter.Doc, sum uint32, ok bool) {
	f, err := os.Open(path)
	if err != nil {
		return doc, 0, false
	}
	defer func() { _ = f.Close() }()
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(f, textfile.MaxSize+1)); err != nil {
		return doc, 0, false
	}
	data := buffer.Bytes()
	end := bytes.Index(data, []byte("\n---\n"))
	if end < 0 || len(data) > textfile.MaxSize || bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) {
		return doc, 0, false
	}
	front, err := text.Decode(data[:end+len("\n---\n")])
	if err != nil {
		return doc, 0, false
	}
	doc, err = parseFront(front)
	return doc, crc32.ChecksumIEEE(data), err == nil && doc.Text("description") != ""
}

// parse reads a file. info is nil if the file could not be examined.
func parse(f file, info fs.FileInfo) (p parsed) {
	var doc frontmatter.Doc
	var err error
	var done bool // the front matter alone was enough
	if info != nil && info.Mode().IsRegular() {
		doc, p.sum, done = readFront(f.path)
	}
	if f.stray {
		if done {
			p.report(Warning, f.path, "not loaded; if it is a skill, move it to the top of the skills folder, or to NAME/SKILL.md")
		}
		return p
	}
	if !done {
		var source string
		if source, err = textfile.Read(f.path); err != nil {
			p.report(Skipped, f.path, "%s", strings.TrimPrefix(reason(err), f.path+" "))
			return p
		}
		doc, err = parseFront(source)
		p.sum = crc32.ChecksumIEEE([]byte(source))
	}
	none := errors.Is(err, frontmatter.ErrNone)
	switch {
	case none && f.dir == "":
		return parsed{}
	// Without front matter only its name says that a file is a skill: a link may lead to a secret.
	case err != nil && (!none || !isSkillFile(filepath.Base(f.path))):
		p.report(Skipped, f.path, "%v", err)
		return p
	case f.dir == "" && !slices.ContainsFunc(knownKeys, doc.Has):
		p.report(Skipped, f.path, "its front matter has no name or description; add them if it is a skill")
		return p
	}
	p.readSkill(f, doc)
	return p
}

// readSkill sets p.skill, unless the file has nothing to describe it by.
func (p *parsed) readSkill(f file, doc frontmatter.Doc) {
	for _, warning := range doc.Warnings {
		p.report(Warning, f.path, "%s", warning)
	}
	description := tidy(doc.Text("description") + " " + doc.Text("when_to_use"))
	if description == "" {
		description = firstParagraph(doc.Body)
		if description == "" {
			p.report(Skipped, f.path, "it has neither a description nor instructions")
			return
		}
		p.report(Warning, f.path, "no description, so its first paragraph is used; add one between --- lines at its top")
	}
	name := text.Clip(cmp.Or(tidy(doc.Text("name")), tidy(f.label), "skill"), maxName)
	p.skill = Skill{Name: name, Description: description, Path: f.path, Source: f.path, dir: f.dir}
	if f.builtin {
		p.skill.Source = builtinSource
	}
	p.readRules(doc)
	p.findMisspeltKeys(doc)
}

// findMisspeltKeys reports the unknown keys that seem to stand in place of one that muster uses.
func (p *parsed) findMisspeltKeys(doc frontmatter.Doc) {
	for _, key := range doc.Keys() {
		if slices.Contains(knownKeys, key) {
			continue
		}
		meant := text.Closest(key, knownKeys)
		if !slices.Contains(usedKeys, meant) || doc.Has(meant) {
			continue
		}
		p.report(Mistake, p.skill.Path, "line %d: unknown key %s; did you mean %s?", doc.Line(key), tidy(key), meant)
		if meant == manualKey { // models must not get a skill that was meant to be kept from them
			manual, ok := doc.Bool(key)
			p.skill.Manual = manual || !ok
		}
	}
}

// readRules reads the fields that say when the skill applies.
func (p *parsed) readRules(doc frontmatter.Doc) {
	s := &p.skill
	warn := func(key, want string) {
		p.report(Warning, s.Path, "line %d: %s must be %s", doc.Line(key), key, want)
	}
	for _, key := range []string{"triggers", "required_tools"} {
		nested := func(n *yamltree.Node) bool { return n.Kind == yamltree.Map || n.Kind == yamltree.List }
		if n := doc.Node(key); n != nil && (n.Kind == yamltree.Map || slices.ContainsFunc(n.Items, nested)) {
			warn(key, "a list of words; ignored the rest")
		}
	}
	for _, trigger := range doc.List("triggers") {
		if phrase := fold(trigger); phrase != "" {
			// The clones let go of the file's text.
			s.Triggers = append(s.Triggers, strings.Clone(trigger))
			s.phrases = append(s.phrases, strings.Clone(phrase))
		}
	}
	for _, written := range doc.Tools("required_tools") {
		names := toolname.Map(written)
		if names == nil {
			names = []string{written}
		}
		for _, name := range names {
			if !slices.Contains(s.RequiredTools, name) {
				s.RequiredTools = append(s.RequiredTools, strings.Clone(name))
			}
		}
	}
	var ok bool
	s.Priority, ok = doc.Int("priority")
	if !ok && doc.Text("priority") != "" {
		warn("priority", "a whole number; used 0")
	}
	s.Manual, ok = doc.Bool(manualKey)
	if !ok && doc.Text(manualKey) != "" {
		s.Manual = true
		warn(manualKey, "true or false; used true")
	}
}

// tidy returns s as one printable line.
func tidy(s string) string { return text.OneLine(text.Printable(s)) }

// firstParagraph returns the first text below any headings, or else the first heading.
func firstParagraph(body string) string {
	var heading string
	var lines []string
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
			continue
		}
		if len(lines) > 0 {
			break
		}
		if heading == "" {
			heading = strings.TrimLeft(line, "# ")
		}
	}
	return text.Clip(tidy(cmp.Or(strings.Join(lines, " "), heading)), maxParagraph)
}

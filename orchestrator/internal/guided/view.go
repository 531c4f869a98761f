package guided

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// MaxProblemBytes is enough of a check's output to show its first failures.
	MaxProblemBytes = 1600
	bytesPerToken   = 3
)

// A file is one that the model is shown.
type file struct{ path, content string }

// String shows the file as the model should write it.
func (f file) String() string {
	fence, rest, _ := strings.Cut(text.Fence(f.content), "\n")
	return f.path + "\n" + fence + strings.TrimPrefix(path.Ext(f.path), ".") + "\n" + rest
}

// long reports whether the file is too long to be written in full.
func (f file) long() bool { return len(f.content) > maxRewriteBytes }

// nests reports whether the file may hold code blocks of its own.
func (f file) nests() bool { return strings.Contains(f.content, "```") || f.markdown() }

func (f file) markdown() bool {
	return slices.Contains([]string{".md", ".mdx", ".markdown"}, strings.ToLower(path.Ext(f.path)))
}

// same reports whether content is the file's own, apart from the space at its ends.
func (f file) same(content string) bool {
	return strings.TrimSpace(content) == strings.TrimSpace(f.content)
}

// A view is the files of a round, as they were last read.
type view struct {
	files []file
	// omitted exist, but could not be read or do not fit.
	omitted []string
}

func (v view) file(path string) (file, bool) {
	i := slices.IndexFunc(v.files, func(f file) bool { return f.path == path })
	if i < 0 {
		return file{path: path}, false
	}
	return v.files[i], true
}

// room returns the bytes of files that one request may show. The reply needs room too.
func (t *turn) room() int { return t.task.Window / 2 * bytesPerToken }

// view returns the files that fit, and tells the user of the others.
func (t *turn) view() view {
	latest := map[string]outcome{}
	for _, o := range outcomes(t.past.steps, kindLook, kindPick) {
		latest[o.Path] = o
	}
	var v view
	room := t.room()
	for _, path := range pathsOf(t.past.steps, kindLook, kindPick) {
		result := latest[path].result
		content, _, isFile := unfence(result.Text)
		switch {
		case result.Fault == faultNotFound: // it is yet to be written
		case result.Fault != "" || len(content) > room:
			v.omitted = append(v.omitted, path)
		case isFile:
			v.files = append(v.files, file{path, content})
			room -= len(content)
		}
	}
	if len(v.omitted) > 0 {
		t.Notify("the model was not shown " + text.List(v.omitted) + ", which could not be read or would not fit its window")
	}
	return v
}

// request returns the task, with all that has been said about it since.
func (t *turn) request() string {
	return strings.Join(slices.Concat([]string{t.task.Opening}, t.past.notes), "\n\n")
}

// words returns those of s, without the punctuation that may stand around a path.
func words(s string) []string {
	words := strings.Fields(s)
	for i, word := range words {
		words[i] = strings.TrimRight(strings.TrimLeft(word, "(\"'`"), ")\"'`.,:;?!")
	}
	return words
}

// repairing reports whether the round is to fix a problem in work that still stands.
func (t *turn) repairing() bool {
	undone := slices.ContainsFunc(outcomes(t.past.steps, kindUndo), func(o outcome) bool { return o.result.Fault == "" })
	return t.past.problem != "" && !undone
}

// situation begins the requests of a round that have no example, so that the server's cache holds it.
func (t *turn) situation(v view) string {
	return t.material(v) + "\n\nTask:\n" + t.assignment()
}

// material returns the files, and the instructions of their folders.
func (t *turn) material(v view) string {
	var parts []string
	for _, f := range v.files {
		parts = append(parts, f.String())
	}
	if len(v.omitted) > 0 {
		parts = append(parts, "These files could not be shown: "+text.List(v.omitted))
	}
	parts = append(parts, t.past.instructions...)
	return strings.Join(parts, "\n\n")
}

// assignment returns the task, and what went wrong with the last attempt.
func (t *turn) assignment() string {
	parts := []string{t.request()}
	problem := text.Clip(t.past.problem, MaxProblemBytes)
	switch {
	case t.repairing():
		parts = append(parts, "You have tried this already, and the files above are as you left them. There is a problem:\n"+problem)
	case problem != "":
		parts = append(parts, "An earlier attempt was thrown away, because of this:\n"+problem, "Do the task again, starting from the files above.")
	}
	return strings.Join(parts, "\n\n")
}

// unfence returns the content of the fence that a plain read begins with, and what came after it.
func unfence(result string) (content, after string, ok bool) {
	fence, rest, _ := strings.Cut(result, "\n")
	if len(fence) < 3 || strings.Trim(fence, "`") != "" {
		return "", "", false
	}
	content, after, ok = strings.Cut(rest, fence)
	return content, strings.TrimSpace(after), ok
}

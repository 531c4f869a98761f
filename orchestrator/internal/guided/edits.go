package guided

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// edits turns the blocks of a reply into calls. files are those that the model was shown.
func (t *turn) edits(blocks []block, files []file) []workers.Call {
	var calls []workers.Call
	var foreign []string
	wholeAt := map[string]int{} // the index of each file's whole content in calls
	for _, b := range blocks {
		target, shown := place(&b, files)
		replacements, whole := b.replacements()
		switch {
		case target.path == "": // a command to run, or an example
		case slices.Contains(t.task.OthersFiles, target.path) && !slices.Contains(t.task.Files, target.path):
			foreign = addPaths(foreign, target.path)
		case b.cut:
			calls = append(calls, refuse(target.path, "Your reply was cut off before the end of "+target.path+"."))
		case !whole:
			calls = append(calls, replace(target.path, replacements)...)
		case shown && strings.TrimSpace(b.content) == strings.TrimSpace(target.content):
		default:
			c := rewrite(target, shown, b.content, blocks)
			if i, ok := wholeAt[target.path]; ok {
				calls[i] = c // the later of two versions is the one that it settled on
				continue
			}
			wholeAt[target.path] = len(calls)
			calls = append(calls, c)
		}
	}
	if len(foreign) > 0 {
		t.Notify("the model's version of " + text.List(foreign) + " was not used, since another worker has that part")
	}
	return calls
}

func rewrite(target file, shown bool, content string, reply []block) workers.Call {
	args := map[string]any{"path": target.path, "content": content}
	switch {
	case !shown:
		args["create"] = true // if it exists, the next try shows it
	case isPartial(target.content, content, reply):
		return refuse(target.path, "Your block for "+target.path+" left out much of that file, which would be lost. Keep all of it.")
	}
	return call("write", args)
}

func replace(path string, replacements []replacement) []workers.Call {
	if len(replacements) == 0 {
		return []workers.Call{refuse(path, "A block for "+path+" lacks its ======= or >>>>>>> line.")}
	}
	var calls []workers.Call
	for _, r := range replacements {
		switch {
		case r.before == r.after:
		case strings.TrimSpace(r.before) == "":
			calls = append(calls, call("write", map[string]any{"path": path, "content": r.after, "create": true}))
		default:
			calls = append(calls, call("edit", map[string]any{"path": path, "old_string": r.before, "new_string": r.after}))
		}
	}
	return calls
}

// refuse returns a call that does not run, and is answered with the reason.
func refuse(path, reason string) workers.Call {
	c := call("write", map[string]any{"path": path})
	c.Malformed = reason
	return c
}

var (
	pathWord = regexp.MustCompile(`[\pL\pN_.@/-]+`)
	// fileName is a word with an extension, or a hidden file's name.
	fileName = regexp.MustCompile(`\.\pL[\pL\pN]*$`)
	// nameComment is a first line that holds nothing but a path.
	nameComment = regexp.MustCompile(`^(?://|#|--)? ?(?i:file(?:name)?: )?([\pL\pN_./-]+\.\pL+)\r?\n`)
)

// place finds the file that a block is for: by its label, by a first line that names it, or by
// its likeness to a file that was shown. It takes such a first line out. The path is "" if there is none.
func place(b *block, files []file) (target file, shown bool) {
	words := pathWord.FindAllString(b.label, -1)
	if match := nameComment.FindStringSubmatch(b.content); match != nil {
		known, _ := lookUp(match[1], files)
		if !strings.HasPrefix(known.content, match[0]) {
			b.content = b.content[len(match[0]):]
		}
		words = append(words, match[1])
	}
	// The last word is the nearest to the block.
	for _, word := range slices.Backward(words) {
		word = strings.TrimRight(word, ".")
		if f, ok := lookUp(word, files); ok {
			return f, true
		}
		if fileName.MatchString(word) && !isProse(b.label, word) {
			return file{path: path.Clean(strings.TrimPrefix(word, "path/to/"))}, false
		}
	}
	return mostAlike(b.content, files)
}

// isProse reports whether word is in a sentence, where a name with a dot may be a function's.
func isProse(label, word string) bool {
	const maxLabelWords = 4 // as in: ### New file: name.go go
	return strings.Contains(label, word) && len(strings.Fields(label)) > maxLabelWords+1
}

// lookUp finds a shown file by its path, or by a path that ends as only that file's does.
func lookUp(name string, files []file) (file, bool) {
	name = path.Clean(strings.TrimPrefix(name, "path/to/"))
	var found []file
	for _, f := range files {
		if f.path == name {
			return f, true
		}
		if strings.HasSuffix(f.path, "/"+name) {
			found = append(found, f)
		}
	}
	if len(found) != 1 {
		return file{}, false
	}
	return found[0], true
}

// mostAlike returns the file that has the most of content's lines, if that is a third of them at least.
func mostAlike(content string, files []file) (best file, ok bool) {
	lines := lineSet(content)
	most := 0
	for _, f := range files {
		shared := 0
		for line := range lineSet(f.content) {
			if lines[line] {
				shared++
			}
		}
		if shared > most {
			best = f
			most = shared
		}
	}
	if most == 0 || most*3 < len(lines) {
		return file{}, false
	}
	return best, true
}

// elision is a comment that stands for code which a model did not care to repeat.
var elision = regexp.MustCompile(`(?i)^(//|#|/\*|<!--|--)?\s*[(\[]?(\.\.\.|…)?\s*((the )?rest of|existing|remaining|other|previous) .*(code|file|unchanged|same|functions|methods)|^(//|#|/\*|<!--)\s*(\.\.\.|…)`)

// isPartial reports whether content is only a piece of the file old, or stands in for some of it.
// Lines that moved to another block of the reply are not lost.
func isPartial(old, content string, reply []block) bool {
	before := lineSet(old)
	after := lineSet(content)
	for line := range after {
		if !before[line] && elision.MatchString(line) {
			return true
		}
	}
	written := len(after)
	for _, b := range reply {
		for line := range lineSet(b.content) {
			if before[line] && !after[line] {
				after[line] = true
				written++
			}
		}
	}
	// In a file of a few lines, an honest change can remove half.
	const fewLines = 6
	return len(before) > fewLines && written*2 < len(before)
}

// lineSet returns the lines of s that say something, without their indentation.
func lineSet(s string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(s) {
		if line = strings.TrimSpace(line); strings.Trim(line, "{}()[];,") != "" {
			set[line] = true
		}
	}
	return set
}

package tui

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// maxSuggested is more than fit on the line of hints.
const maxSuggested = 30

var (
	// These match the draft up to the cursor. The last group of each is the word to complete.
	commandWord  = text.Regexp(`^(/\S*)$`)
	argumentWord = text.Regexp(`^(/\S+) +(\S*)$`)
	fileWord     = text.Regexp(`(?:^|[\s(])(@"[^"\n]*|@[^\s"]*)$`)
)

// A completer finds what the word at the cursor may become: a command, its first argument, or a file.
type completer struct {
	opts Options
	// commands and files are slow to list, so they are kept while the user types one such word.
	commands []Step
	files    []string

	word    string
	matches []Step
}

// update takes the draft up to the cursor.
func (c *completer) update(draft string) {
	commands, files := c.commands, c.files
	*c = completer{opts: c.opts}
	if m := fileWord().FindStringSubmatch(draft); m != nil && c.opts.Files != nil {
		if files == nil {
			files = append([]string{}, c.opts.Files()...)
		}
		c.files = files
		c.word = m[1]
		c.matches = matchingFiles(files, strings.TrimLeft(c.word, `@"`))
	} else if m := argumentWord().FindStringSubmatch(draft); m != nil && c.opts.Arguments != nil {
		c.word = m[2]
		c.matches = startingWith(c.opts.Arguments(m[1]), c.word)
	} else if commandWord().MatchString(draft) && c.opts.Commands != nil {
		if commands == nil {
			commands = c.opts.Commands()
		}
		c.commands = commands
		c.word = draft
		c.matches = startingWith(commands, c.word)
	}
}

func startingWith(steps []Step, word string) (found []Step) {
	for _, step := range steps {
		name, _, _ := strings.Cut(step.Command, " ")
		if strings.HasPrefix(name, word) {
			found = append(found, Step{Command: name, Does: step.Does})
		}
	}
	return found
}

// matchingFiles returns the files and folders that begin with typed, as a shell would. If there are none,
// it returns the files whose names begin with it in any case, or else whose paths hold it.
func matchingFiles(files []string, typed string) (found []Step) {
	var paths, byName, byPart []string
	lower := strings.ToLower(typed)
	for _, file := range files {
		rest, begins := strings.CutPrefix(file, typed)
		switch {
		case begins && strings.Contains(rest, "/"):
			paths = append(paths, typed+rest[:strings.Index(rest, "/")+1])
		case begins:
			paths = append(paths, file)
		case strings.HasPrefix(strings.ToLower(path.Base(file)), lower):
			byName = append(byName, file)
		case strings.Contains(strings.ToLower(file), lower):
			byPart = append(byPart, file)
		}
	}
	if len(paths) == 0 {
		paths = byName
	}
	if len(paths) == 0 {
		paths = byPart
	}
	for _, file := range slices.Compact(paths) {
		found = append(found, Step{Command: mention(file)})
	}
	return found
}

// mention returns how a message names a file. The quotes around a folder stay open for the rest of the path.
func mention(file string) string {
	switch {
	case !strings.Contains(file, " "):
		return "@" + file
	case strings.HasSuffix(file, "/"):
		return `@"` + file
	}
	return `@"` + file + `"`
}

// completion returns what Tab makes of the word: as much as all matches have in common.
// Where those do not begin with the word, it is the first of them.
func (c *completer) completion() string {
	if len(c.matches) == 0 {
		return c.word
	}
	first := c.matches[0].Command
	if !strings.HasSuffix(first, "/") {
		first += " "
	}
	if !strings.HasPrefix(first, c.word) {
		return first
	}
	common := first
	for _, match := range c.matches[1:] {
		for !strings.HasPrefix(match.Command+" ", common) {
			common = common[:text.RuneStart(common, len(common)-1)]
		}
	}
	if len(common) < len(c.word) { // some of them need quotes
		return c.word
	}
	return common
}

// suggestion is a line about the matches, or "".
func (c *completer) suggestion() string {
	if len(c.matches) == 1 {
		return oneLine(c.matches[0].Command + "  " + c.matches[0].Does)
	}
	var names []string
	for _, match := range c.matches[:min(len(c.matches), maxSuggested)] {
		names = append(names, match.Command)
	}
	return oneLine(strings.Join(names, " "))
}

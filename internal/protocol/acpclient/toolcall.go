package acpclient

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// callUpdate is what one message says of a tool call. What it leaves out stays as it was.
type callUpdate struct {
	ToolCallID, Kind, Title, Status string
	Locations                       []struct{ Path string }
	Content, RawOutput              json.RawMessage
	RawInput                        rawInput
}

// rawInput has the names that agents give to a tool's arguments, which the protocol leaves open. Case is ignored.
type rawInput struct {
	// Command is a shell line, or a list of words.
	Command             json.RawMessage
	URL, Path, FilePath string
	SnakeFilePath       string `json:"file_path"`
	NotebookPath        string `json:"notebook_path"`
}

// toolCall is the sum of a call's updates.
type toolCall struct {
	orchestrator.OutsideCall
	command, url   string
	begun, refused bool
}

// size is about how much memory it holds.
func (c *toolCall) size() int {
	size := 256 + len(c.ID) + len(c.Title) + len(c.Output) + len(c.command) + len(c.url)
	for _, path := range c.Paths {
		size += 16 + len(path)
	}
	return size
}

func (c *toolCall) merge(u callUpdate, dir string) {
	if slices.Contains([]string{"read", "edit", "delete", "move", "search", "execute", "think", "fetch"}, u.Kind) {
		c.Kind = u.Kind
	}
	c.Title = cmp.Or(excerpt(text.OneLine(u.Title), orchestrator.OutsideExcerpt), c.Title)
	c.command = cmp.Or(shellLine(u.RawInput.Command), c.command)
	c.url = cmp.Or(u.RawInput.URL, c.url)

	var content []block
	_ = json.Unmarshal(u.Content, &content) // Content of another shape is not shown.
	c.Output = cmp.Or(excerpt(output(content, u.RawOutput), orchestrator.OutsideExcerpt), c.Output)

	// Paths only add up, so that a rule sees every file that the call has named.
	paths := slices.Clone(c.Paths)
	for _, path := range namedPaths(u, content) {
		path = projectPath(path, dir)
		// opencode gives a command's folder as its location.
		if path != "." {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	c.Paths = slices.Clone(slices.Compact(paths))
}

// described reports whether it has named its command, address or files.
func (c *toolCall) described() bool { return c.command != "" || c.url != "" || len(c.Paths) > 0 }

// excerpt returns the start of s, safe for a terminal, and in memory of its own.
func excerpt(s string, limit int) string { return strings.Clone(text.Printable(text.Clip(s, limit))) }

// firstWords returns the whole words in the first limit bytes of s, since a part of a secret could not be hidden.
func firstWords(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:strings.LastIndexByte(s[:limit], ' ')+1] + "..."
}

func namedPaths(u callUpdate, content []block) []string {
	in := u.RawInput
	paths := []string{in.Path, in.FilePath, in.SnakeFilePath, in.NotebookPath}
	for _, location := range u.Locations {
		paths = append(paths, location.Path)
	}
	for _, diff := range content {
		paths = append(paths, diff.Path)
	}
	return paths
}

// projectPath returns path relative to dir if it is in there, and otherwise absolute.
func projectPath(path, dir string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	relative, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return filepath.Clean(path)
	}
	return filepath.ToSlash(relative)
}

// shellLine returns a command as one line. Of a list such as bash -lc LINE, that is LINE, which is what the rules are about.
func shellLine(command json.RawMessage) string {
	var line string
	if json.Unmarshal(command, &line) == nil {
		return line
	}
	var words []string
	if json.Unmarshal(command, &words) != nil {
		return ""
	}
	if len(words) == 3 && isShell(words[0]) && (words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	for i, word := range words {
		words[i] = shellword.Quote(word)
	}
	return strings.Join(words, " ")
}

// isShell knows only the system's shells, since a file of that name in the project could be anything.
func isShell(program string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(program, "/usr/bin/"), "/bin/")
	return name == "sh" || name == "bash" || name == "zsh"
}

// unfenced takes output out of the code block in which agents send it to an editor.
func unfenced(s string) string {
	opening, rest, _ := strings.Cut(s, "\n")
	fence := strings.TrimRight(opening, "abcdefghijklmnopqrstuvwxyz")
	inner, closed := strings.CutSuffix(rest, "\n"+fence)
	if !closed || !strings.HasPrefix(fence, "```") {
		return s
	}
	return inner
}

// output returns the text that a call gave.
func output(content []block, raw json.RawMessage) string {
	var parts []string
	for _, one := range content {
		if one.Content.Text != "" {
			parts = append(parts, unfenced(one.Content.Text))
		}
	}
	if len(parts) > 0 {
		return strings.Join(parts, "\n")
	}
	var whole string
	if json.Unmarshal(raw, &whole) == nil {
		return whole
	}
	var fields struct {
		Output, Error string
		Formatted     string `json:"formatted_output"`
	}
	_ = json.Unmarshal(raw, &fields) // Output of another shape is not shown.
	return cmp.Or(fields.Output, fields.Formatted, fields.Error)
}

// Package catalog lists named things for a prompt within a budget, most relevant first.
// Equal input always gives equal output, so that prompts can share a cached prefix.
package catalog

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text"
)

// maxRunes keeps most public descriptions whole: their median is 255.
const maxRunes = 400

// Entry is one thing that a model may choose. Path may be empty.
type Entry struct{ Name, Description, Path string }

// Line writes "- name: description (path)", without a line end. The description is cut at its
// first <example> and at 400 runes.
func Line(e Entry) string {
	s := text.OneLine(e.Description)
	if i := strings.Index(s, "<example>"); i > 0 {
		s = strings.TrimSuffix(strings.TrimRight(s[:i], " -"), " Examples:")
	}
	if runes := []rune(s); len(runes) > maxRunes {
		s = strings.TrimSpace(string(runes[:maxRunes-1])) + "…"
	}
	return line(e, s)
}

func line(e Entry, description string) string {
	s := "- " + text.OneLine(e.Name)
	if description != "" {
		s += ": " + description
	}
	if e.Path != "" {
		s += " (" + strings.ReplaceAll(e.Path, "\n", `\n`) + ")"
	}
	return s
}

// Fit returns entries as they are if their lines, with line ends, fit in budgetBytes.
// Otherwise it returns those most relevant to query that do, best first, and counts the others.
func Fit(entries []Entry, query string, budgetBytes int) (shown []Entry, omitted int) {
	size := 0
	for i := 0; i < len(entries) && size <= budgetBytes; i++ {
		size += len(Line(entries[i])) + 1
	}
	if size <= budgetBytes {
		return entries, 0
	}
	for _, e := range Rank(entries, query) {
		if n := len(Line(e)) + 1; n <= budgetBytes {
			shown = append(shown, e)
			budgetBytes -= n
		}
	}
	return shown, len(entries) - len(shown)
}

// WriteIndex writes a line for each entry, with its whole description, to a file in dir, which
// it creates. The file is named by its content and appears at once, so processes may share dir.
func WriteIndex(dir string, entries []Entry) (path string, err error) {
	var data []byte
	for _, e := range entries {
		data = fmt.Appendln(data, line(e, text.OneLine(e.Description)))
	}
	sum := sha256.Sum256(data)
	path = filepath.Join(dir, fmt.Sprintf("%x.txt", sum[:6]))
	present := func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() == int64(len(data))
	}
	if present() {
		return path, nil
	}
	// On Windows a rename fails while another process reads the same content there.
	if err := writeFile(path, data); err != nil && !present() {
		return "", fmt.Errorf("write the index: %w", err)
	}
	return path, nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return wholefile.WriteBytes(path, data)
}

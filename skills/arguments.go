package skills

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/defs/frontmatter"
)

var placeholder = regexp.MustCompile(`\\?\$(?:\{CLAUDE_\w+\}|ARGUMENTS\[\d+\]|\w+)`)

// arguments are what the user passed to a skill.
type arguments struct {
	all   string
	words []string
	// names are the skill's names for the words.
	names []string
	// declared says that the skill expects arguments, so that $0 and $1 stand for words.
	declared bool
}

func (a arguments) word(i int) string {
	if i < len(a.words) {
		return a.words[i]
	}
	return ""
}

// lookup returns what $name stands for, and whether it is an argument at all.
func (a arguments) lookup(name string) (value string, ok bool) {
	index, indexed := strings.CutPrefix(name, "ARGUMENTS[")
	i, err := strconv.Atoi(strings.TrimSuffix(index, "]"))
	switch {
	case name == "ARGUMENTS":
		return a.all, true
	case err == nil: // a $1 with no word to fill it is more likely a price, or awk
		return a.word(i), indexed || a.declared && i < len(a.words)
	case slices.Contains(a.names, name):
		return a.word(slices.Index(a.names, name)), true
	}
	return "", false
}

// expand fills in a body in one pass, so that nothing in args is taken for a placeholder.
func expand(doc frontmatter.Doc, args, dir string) string {
	passed := arguments{
		all:      args,
		words:    shellWords(args),
		names:    doc.Tools("arguments"),
		declared: doc.Has("arguments") || doc.Has("argument-hint"),
	}
	folders := map[string]string{"{CLAUDE_SKILL_DIR}": dir, "{CLAUDE_PROJECT_DIR}": "."}
	if strings.Contains(doc.Body, "${CLAUDE_PLUGIN_ROOT}") {
		folders["{CLAUDE_PLUGIN_ROOT}"] = pluginRoot(dir)
	}
	used := false
	body := placeholder.ReplaceAllStringFunc(strings.TrimSpace(doc.Body), func(written string) string {
		plain, escaped := strings.CutPrefix(written, `\`)
		name := strings.TrimPrefix(plain, "$")
		value, isArgument := passed.lookup(name)
		folder := folders[name]
		isNumbered := passed.declared && unicode.IsDigit(rune(name[0]))
		switch {
		case escaped && (isArgument || isNumbered || folder != ""):
			return plain
		case isArgument:
			used = true
			return value
		case folder != "":
			return folder
		}
		return written
	})
	if args != "" && !used {
		body += "\n\nARGUMENTS: " + args
	}
	return body
}

// pluginRoot returns the Claude Code plugin that holds dir, or "" if there is none.
func pluginRoot(dir string) string {
	for range maxDepth {
		if _, err := os.Stat(filepath.Join(dir, ".claude-plugin")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	return ""
}

// shellWords splits s at white space outside quotes. A quote that is never closed is text, as is
// a backslash before anything but a quote or a space.
func shellWords(s string) []string {
	var words []string
	var word []byte // nil between words
	var quote byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(s) && strings.IndexByte(`"' `, s[i+1]) >= 0:
			i++
			word = append(word, s[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'') && strings.IndexByte(s[i+1:], c) >= 0:
			quote = c
			if word == nil {
				word = []byte{}
			}
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if word != nil {
				words = append(words, string(word))
				word = nil
			}
		default:
			word = append(word, c)
		}
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words
}

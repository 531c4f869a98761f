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

// expand fills in a body in one pass, so that nothing in args is taken for a placeholder.
func expand(doc frontmatter.Doc, args, dir string) string {
	words, names := shellWords(args), doc.Tools("arguments")
	declared := doc.Has("arguments") || doc.Has("argument-hint")
	word := func(i int) string {
		if i < len(words) {
			return words[i]
		}
		return ""
	}
	argument := func(name string) (string, bool) {
		index, indexed := strings.CutPrefix(name, "ARGUMENTS[")
		i, err := strconv.Atoi(strings.TrimSuffix(index, "]"))
		switch {
		case name == "ARGUMENTS":
			return args, true
		case err == nil: // a $1 that no word answers is more likely a price, or awk
			return word(i), indexed || declared && i < len(words)
		case slices.Contains(names, name):
			return word(slices.Index(names, name)), true
		}
		return "", false
	}
	folders, used := map[string]string{"{CLAUDE_SKILL_DIR}": dir, "{CLAUDE_PROJECT_DIR}": "."}, false
	if strings.Contains(doc.Body, "${CLAUDE_PLUGIN_ROOT}") {
		folders["{CLAUDE_PLUGIN_ROOT}"] = pluginRoot(dir)
	}
	body := placeholder.ReplaceAllStringFunc(strings.TrimSpace(doc.Body), func(written string) string {
		plain, escaped := strings.CutPrefix(written, `\`)
		value, isArgument := argument(plain[1:])
		switch folder := folders[plain[1:]]; {
		case escaped && (isArgument || folder != "" || declared && unicode.IsDigit(rune(plain[1]))):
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
			if quote = c; word == nil {
				word = []byte{}
			}
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if word != nil {
				words, word = append(words, string(word)), nil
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

package outline

import (
	"strings"

	"github.com/muster/muster/internal/text"
)

// maxDepth reaches the methods of a class in a namespace in a module.
const maxDepth = 4

var (
	statement = text.Regexp(`^\s*(return|if|elif|else|for|while|switch|case|with|await|yield|raise|throw|new|assert|defer|go|from|import|print)\b`)
	// aside matches a comment, a decorator or a directive, which may stand at any margin.
	aside = text.Regexp(`^(#|//|/\*|\*|--|;|@|"""|''')`)
	// continuation matches a line that belongs to the block before it, though it is not indented.
	continuation = text.Regexp(`^([)\]{}]|</|(end|fi|done|esac|where|try|except|catch|finally|rescue|ensure)\b|(public|protected|private):)`)
	// keyword matches a declaration that says what it is, after any modifiers.
	keyword = text.Regexp(`^([a-z]+(\(\w+\))? +){0,4}(def|defp|fn|fun|func|function|sub|class|struct|enum|interface|trait|impl|module|namespace)[ <*]`)
	// member matches a declaration that needs no block: a name that is given a value, or a method's signature.
	member = text.Regexp(`^(export|pub|const|let|var|type|typedef|static|public|protected|private)\b.*\w|^[A-Z][A-Z0-9_]+ *[=:]|^[\w:<>*&, ]+\([^()]*\) *\{`)
	// container matches the head of a block whose own blocks are declarations, even if it has parentheses.
	container = text.Regexp(`\b(class|struct|interface|trait|impl|mod|module|namespace|object|record|describe)\b[ <(]`)
)

// IsStatement reports whether a line begins with a keyword after which a name is used, and not declared.
func IsStatement(line string) bool { return statement().MatchString(line) }

// OpensBlock reports whether the lines after line i are indented further than it.
func OpensBlock(lines []string, i int) bool {
	for _, next := range lines[i+1:] {
		if code := strings.TrimSpace(next); code != "" && code != "{" {
			return margin(next) > margin(lines[i])
		}
	}
	return false
}

func margin(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// A block is a line, with those after it that are indented further.
type block struct {
	margin int
	// entry is its index in the outline, or -1.
	entry int
	// isCode says that it holds statements, among which only a keyword marks a declaration.
	isCode bool
}

// byIndent lists the lines that open a block outside any function, and the declarations that say what they are.
func byIndent(lines []string) []Entry {
	var entries []Entry
	open := []block{{margin: -1, entry: -1}}
	last := 0 // the number of the latest line of code
	closeFrom := func(margin int) {
		for open[len(open)-1].margin >= margin {
			if entry := open[len(open)-1].entry; entry >= 0 {
				entries[entry].Last = last
			}
			open = open[:len(open)-1]
		}
	}
	for i, line := range lines {
		code := strings.TrimSpace(line)
		if code == "" || aside().MatchString(code) {
			continue
		}
		if continuation().MatchString(code) {
			closeFrom(margin(line) + 1)
			last = i + 1
			continue
		}
		closeFrom(margin(line))
		last = i + 1
		inCode := open[len(open)-1].isCode
		hasKeyword := keyword().MatchString(code)
		braceFollows := i+1 < len(lines) && strings.TrimSpace(lines[i+1]) == "{"
		isHead := !inCode && (braceFollows || OpensBlock(lines, i) || member().MatchString(code))
		b := block{margin: margin(line), entry: -1, isCode: true}
		if (hasKeyword || isHead) && !IsStatement(code) && len(open) <= maxDepth {
			b.entry = len(entries)
			b.isCode = (hasKeyword || strings.ContainsAny(code, "(=")) && !container().MatchString(code)
			head := strings.Repeat("  ", len(open)-1) + strings.TrimSuffix(code, " {")
			entries = append(entries, Entry{First: i + 1, Text: head})
		}
		open = append(open, b)
	}
	closeFrom(0)
	return entries
}

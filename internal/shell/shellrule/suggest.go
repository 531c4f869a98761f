package shellrule

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// maxSuggestion is how much of a command a suggested rule spells out; more would go unread.
const maxSuggestion = 200

var (
	plainWord  = text.Regexp(`^[\pL\pN_@%+=:,./~-]+$`)
	subcommand = text.Regexp(`^[a-z][a-z0-9-]*$`)
)

// Suggest returns narrow rules that together allow the line: a subcommand with any arguments for
// tools such as git and go, and otherwise the command as far as it is literal. If no pattern can
// allow the line, the only rule is bash.
func (l *Line) Suggest() []string {
	var patterns []string
	for _, c := range l.commands {
		if c.indescribable() {
			return []string{"bash"}
		}
		for _, a := range c.assigns {
			name, value, _ := strings.Cut(a.text, "=")
			patterns = append(patterns, name+"="+spellStart(value))
		}
		if c.needsRule() {
			patterns = append(patterns, spellCommand(c.words))
		}
		for _, to := range c.redirects {
			if to.needsRule() {
				patterns = append(patterns, to.op+" "+spellStart(to.target))
			}
		}
	}
	var names []string
	var rules []Rule
	for _, pattern := range patterns {
		rule, err := ParseRule("bash(" + pattern + ")")
		if err == nil && !slices.Contains(names, rule.source) {
			names = append(names, rule.source)
			rules = append(rules, rule)
		}
	}
	if _, ok := l.Uncovered(rules); !ok || slices.Contains(names, "bash") {
		return []string{"bash"}
	}
	return names
}

func spellCommand(words []string) string {
	keep := len(words)
	if keep > 1 && subcommand().MatchString(words[1]) && hasSubcommands(words[0]) {
		keep = 2
		// After these, the next word says what really runs.
		if slices.Contains([]string{"run", "exec", "tool", "dlx", "x"}, words[1]) {
			keep = len(words)
		}
	}
	var spelled []string
	size := 0
	for _, word := range words[:keep] {
		size += len(word) + 1
		if size > maxSuggestion || !printable(word) {
			break
		}
		spelled = append(spelled, quote(word))
	}
	if len(spelled) < len(words) {
		spelled = append(spelled, "*")
	}
	return strings.Join(spelled, " ")
}

func hasSubcommands(name string) bool {
	return slices.Contains([]string{"git", "go", "cargo", "npm", "pnpm", "yarn", "pip", "uv", "dotnet", "mvn", "gradle"}, name)
}

// spellStart spells a word as far as it is known, and the rest as a wildcard.
func spellStart(word string) string {
	switch start := known(word); {
	case len(start) > maxSuggestion, !printable(start), start == "" && word != "":
		return "*"
	case start == word:
		return quote(word)
	case strings.HasSuffix(start, ":"):
		return quote(start) + "''*" // a final :* would mean any arguments
	default:
		return quote(start) + "*"
	}
}

func quote(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

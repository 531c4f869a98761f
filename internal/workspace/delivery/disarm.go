package delivery

import "regexp"

var (
	// activeBrackets matches the notes by which CI services are told to skip a commit.
	activeBrackets = regexp.MustCompile(`(?i)\[([^\[\]]*(?:skip|\bno\b|\bci\b)[^\[\]]*)\]`)
	// activeSigns match what acts anywhere in a line. A backslash between the two groups makes it text.
	activeSigns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(#|!|\bGH-|/(?:issues|pulls?|merge_requests|work_items)/)(\d)`), // a reference, which a keyword would close
		regexp.MustCompile(`(\B@)(\w)`),              // a mention
		regexp.MustCompile(`(?i)(no)(_ci)`),          // Azure's way to skip CI
		regexp.MustCompile(`(?i)(skip-checks)( *:)`), // GitHub's
		regexp.MustCompile(`(>)([8%])`),              // scissors, for git am
		regexp.MustCompile(`([8%])(<)`),
	}
)

// Disarm breaks up the phrases of a commit message that act even inside a quotation.
func Disarm(s string) string {
	s = activeBrackets.ReplaceAllString(s, "($1)")
	for _, sign := range activeSigns {
		s = sign.ReplaceAllString(s, `$1\$2`)
	}
	return s
}

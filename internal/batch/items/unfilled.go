package items

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

var (
	// nameLike matches what people call a column, and no count such as {3} or block such as { x }.
	nameLike = text.Regexp(`^\pL[\pL\pN_-]*( [\pL\pN_-]+){0,2}$`)
	// statement matches the start of a short block of code.
	statement = text.Regexp(`^(return|print|next|exit|break|continue|throw|getline)\b`)
	// codeSpan matches Markdown's code blocks and spans.
	codeSpan = text.Regexp("(?s)```.*?```|`[^`\n]*`")
	// codeBefore matches the text of a line up to a brace that belongs to some language.
	codeBefore = text.Regexp(`(` + strings.Join([]string{
		`[\pL\pN$%@^#{\\\])]`,                  // T{x}, ${x}, %{x}, HEAD^{tree}, {{x}}
		`\b(import|export|const|let|var) `,     // JavaScript
		`<\w[^<>]*=|<\w[^<>]*>[^<>]*`,          // JSX
		`(\bf|\$|\w!\()"[^"]*|\bf'[^']*`,       // format strings
		`\b([gm]?awk|jq|yq) [^|;&']*'[^']*`,    // programs in quotes
		`\b(GET|POST|PUT|PATCH|DELETE) /[^ ]*`, // routes
	}, "|") + `)$`)
)

// noteUnfilled names the words in braces that look like placeholders, but that item has no value for.
func (l *loader) noteUnfilled(templates []string, item batch.Item) {
	names := slices.Sorted(maps.Keys(item.Placeholders()))
	meant := meantWords(templates)
	for _, word := range l.words {
		if slices.Contains(names, word) {
			continue
		}
		near := text.Closest(strings.TrimSpace(word), names)
		if near == "" && slices.Contains(nameColumns, fold(word)) {
			near = "item"
		}
		switch {
		case near != "" && (meant[word] || fold(word) == fold(near)):
			l.notef("{%s} is not a placeholder, and stays as it is. Did you mean {%s}?", word, near)
		case meant[word]:
			l.notef("{%s} is not a placeholder, and stays as it is. To fill it in, give --items a column of that name. The items have {%s}.",
				word, text.Clip(strings.Join(names, "}, {"), maxShownColumns))
		}
	}
}

// meantWords returns the words in braces that stand outside code somewhere in the templates.
func meantWords(templates []string) map[string]bool {
	meant := map[string]bool{}
	for _, template := range templates {
		prose := codeSpan().ReplaceAllStringFunc(template, func(span string) string {
			isTemplate := strings.Contains(span, "{item}") || braced().FindString(span) == strings.Trim(span, "`")
			if isTemplate {
				return span
			}
			return " "
		})
		for line := range strings.Lines(prose) {
			for _, at := range braced().FindAllStringIndex(line, -1) {
				word := line[at[0]+1 : at[1]-1]
				before := line[max(0, at[0]-maxCodeContext):at[0]]
				if nameLike().MatchString(word) && !statement().MatchString(word) && !codeBefore().MatchString(before) {
					meant[word] = true
				}
			}
		}
	}
	return meant
}

const (
	// maxShownColumns keeps the names of a wide table to about two lines.
	maxShownColumns = 200
	// maxCodeContext is how far before a brace the signs of code are looked for.
	maxCodeContext = 200
)

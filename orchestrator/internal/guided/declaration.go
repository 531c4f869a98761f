package guided

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/outline"
)

var (
	identifier = text.Regexp(`[\pL\pN_$]+`)
	// modifiers may stand before a name that is being declared: keywords, types and a receiver.
	modifiers = text.Regexp(`^\s*(- )?([\w:<>,\[\]]+[\s*&]+|\([^()]*\)\s*)*["']?$`)
	// assignment follows a name that is given a value or a type, and signature one that has parameters.
	assignment = text.Regexp(`^["']?\s*(=[^=]|:)`)
	signature  = text.Regexp(`^[(<\[]`)
)

// declarations returns the lines that most likely declare a name such as Door.Open. There are several if nothing tells them apart.
// A line gains by the name's other words, and then by those of the request, in itself or in the heads of the blocks around it.
func declarations(f file, lines []string, name, request string) []int {
	bare := bareName(name)
	if bare == "" {
		return nil
	}
	word := regexp.MustCompile(`(?:^|\W)(` + regexp.QuoteMeta(bare) + `)(?:\W|$)`)
	owners := slices.DeleteFunc(identifier().FindAllString(withoutParameters(name), -1), func(w string) bool { return strings.Contains(bare, w) })
	asked := identifier().FindAllString(request, -1)

	type candidate struct{ line, owners, block, indent, asked int }
	var found []candidate
	for i, line := range lines {
		match := word.FindStringSubmatchIndex(line)
		if match != nil && bare == "import" && !preamble().MatchString(line) {
			return []int{i}
		}
		if match == nil || !declares(f, lines, i, line[:match[2]], line[match[3]:]) {
			continue
		}
		around := identifier().FindAllString(enclosing(lines, i), -1)
		c := candidate{line: i, owners: shared(owners, around), indent: len(indentOf(line)), asked: shared(asked, around)}
		if outline.OpensBlock(lines, i) {
			c.block = 1
		}
		found = append(found, c)
	}
	order := func(a, b candidate) int {
		return cmp.Or(b.owners-a.owners, b.block-a.block, a.indent-b.indent, b.asked-a.asked)
	}
	slices.SortStableFunc(found, order)
	if len(found) > 0 && found[0].owners == 0 && len(owners) > 0 && len(declarations(f, lines, owners[len(owners)-1], "")) > 0 {
		return nil // its owner is in the file, and does not have it yet
	}
	var best []int
	for _, c := range found {
		if order(c, found[0]) == 0 {
			best = append(best, c.line)
		}
	}
	return best
}

// declares reports whether a line declares the name that stands between before and after.
func declares(f file, lines []string, i int, before, after string) bool {
	switch {
	case f.markdown():
		return strings.HasPrefix(before, "#")
	case !modifiers().MatchString(before) || outline.IsStatement(before):
		return false
	case assignment().MatchString(after) || strings.HasSuffix(before, "type "):
		return true
	case blank(before): // a method, and not a call
		return outline.OpensBlock(lines, i) && !strings.ContainsAny(lastByte(after), "(,")
	}
	return signature().MatchString(after) || outline.OpensBlock(lines, i)
}

func lastByte(s string) string {
	s = strings.TrimSpace(s)
	return s[max(0, len(s)-1):]
}

// enclosing returns a line with the heads of the blocks that it is in.
func enclosing(lines []string, i int) string {
	heads := []string{lines[i]}
	depth := len(indentOf(lines[i]))
	for ; i >= 0 && depth > 0; i-- {
		if !blank(lines[i]) && len(indentOf(lines[i])) < depth {
			heads = append(heads, lines[i])
			depth = len(indentOf(lines[i]))
		}
	}
	return strings.Join(heads, "")
}

// shared counts the different words of b that are in a.
func shared(a, b []string) int { return len(among(b, a)) }

// bareName returns Open for "Door.Open()".
func bareName(name string) string {
	name = withoutParameters(name)
	return strings.TrimSpace(name[strings.LastIndexAny(name, ".:#)")+1:])
}

func withoutParameters(name string) string {
	name = strings.Trim(name, "` ")
	if strings.HasSuffix(name, ")") {
		return name[:max(0, strings.LastIndexByte(name, '('))]
	}
	return name
}

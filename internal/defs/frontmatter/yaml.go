package frontmatter

import (
	"errors"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// parseYAML has the library read source, which starts on firstLine of the file, as a map.
func parseYAML(source string, firstLine int) ([]yamltree.Field, error) {
	node, err := yamltree.Parse("", source)
	if fault, ok := errors.AsType[*yamltree.Error](err); ok {
		return nil, errors.New(text.OneLine(unmask(fault.Message)))
	}
	if err != nil {
		return nil, err
	}
	return restore(node, firstLine-1).Fields, nil
}

// restore copies a tree with its text unmasked and its lines moved down by offset.
// Aliases share nodes, so it cannot edit them.
func restore(n *yamltree.Node, offset int) *yamltree.Node {
	out := &yamltree.Node{Kind: n.Kind, Text: unmask(n.Text), Line: n.Line + offset}
	for _, item := range n.Items {
		out.Items = append(out.Items, restore(item, offset))
	}
	for _, f := range n.Fields {
		out.Fields = append(out.Fields, yamltree.Field{Key: unmask(f.Key), Line: f.Line + offset, Value: restore(f.Value, offset)})
	}
	return out
}

// Authors write [*.go, Bash(a, b)] and mean two strings, where YAML sees an alias and a third item.
// So punctuation that is meant as text is masked: while the library reads, a character that Unicode
// sets aside for a program's internal use stands in for it.
const (
	symbols    = "*&@`%!?>\\"
	separators = ",:[]{}"
	maskable   = symbols + separators
	firstMask  = '\uFDD0'
)

var (
	// group matches what is in parentheses, or in brackets within a word: Bash(a, b), lib[x], *.{c,h}.
	// It also matches quoted strings and comments, so that no group starts in one.
	group = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|\B'[^'\n]*'|\s#.*|` +
		`\((?:[^()]|\([^()]*\))*\)|\(.*|[\w.*/$](?:\[[^\[\]\n]*\]|\{[^{}\n]*\})`)
	// symbol matches a valid escape or tag, which must stay, and otherwise one of symbols.
	// A > counts only in >=, since alone it starts a block of text.
	symbol = regexp.MustCompile(`\\(?:["\\/ nrt\n]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})|!!|>=|` + "[*&@`%!?\\\\]")
	// braceOrAnchor matches what only an author who knows YAML writes.
	braceOrAnchor = regexp.MustCompile(`(?:^|[\s\[,])(?:\{|&[\w-]+\s)`)
	anchorOrAlias = regexp.MustCompile(`(?:^|[\s\[,])([&*])([\w-]+)`)
)

// maskText masks the punctuation in source that its author meant as text.
// Most values have none, and the checks spare them the regular expressions.
func (r *reader) maskText(source string) string {
	source = strings.ReplaceAll(source, "\t", " ") // the library drops tabs
	if strings.ContainsAny(source, "({") || strings.Count(source, "[") > 1 {
		source = group.ReplaceAllStringFunc(source, func(s string) string {
			if startsWith(s, quotes+" \n") {
				return s
			}
			return mask(s, separators)
		})
	}
	if !strings.ContainsAny(source, symbols) {
		return source
	}
	// Beside braces, anchors and aliases, the symbols keep the meaning that they have in YAML.
	if braceOrAnchor.MatchString(source) || r.hasAliases && anchorOrAlias.MatchString(source) {
		return source
	}
	return symbol.ReplaceAllStringFunc(source, func(s string) string {
		isEscapeOrTag := len(s) > 1 && s != ">="
		if isEscapeOrTag {
			return s
		}
		return mask(s, symbols)
	})
}

// mask masks those characters of s that are among chars.
func mask(s, chars string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(chars, r) {
			return firstMask + rune(strings.IndexRune(maskable, r))
		}
		return r
	}, s)
}

func unmask(s string) string {
	return strings.Map(func(r rune) rune {
		if i := int(r - firstMask); i >= 0 && i < len(maskable) {
			return rune(maskable[i])
		}
		return r
	}, s)
}

// usesAliases reports whether some *name follows an &name. Any other star is text.
func usesAliases(lines []line) bool {
	anchors := map[string]bool{}
	for _, l := range lines {
		if len(anchors) == 0 && !strings.Contains(l.text, "&") {
			continue
		}
		for _, m := range anchorOrAlias.FindAllStringSubmatch(l.text, -1) {
			if m[1] == "&" {
				anchors[m[2]] = true
			} else if anchors[m[2]] {
				return true
			}
		}
	}
	return false
}

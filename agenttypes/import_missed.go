package agenttypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// limitWord matches the keys that limit tools, and near misses of them.
const limitWord = `(?:(?:(?:dis)?allowed[-_ ]?)?tools?|permission(?:s|Mode)?|deny)`

var (
	// limitAtStart also matches a key that has lost its colon.
	limitAtStart = text.Regexp(`^(?i:[\s"'-]*` + limitWord + `["']?\s*[:=：])|^(?:tools|disallowedTools|permissions?)(?:\s|$)`)
	limitWithin  = text.Regexp(`(?i)\b` + limitWord + `["']?\s*:`)
	blockHeader  = text.Regexp(`:\s*[|>][-+\d]*\s*(?:#.*)?$`)
)

// missedLimit looks for a line that seems to limit the agent's tools but was not read as doing
// so, and describes it. It returns "" if there is none.
func (f *agentFile) missedLimit(source string) string {
	limits := slices.Concat(toolKeys, []string{"permissionMode"})
	listsTools := slices.ContainsFunc(listKeys, f.doc.Has)
	keyAt := map[int]string{}
	for _, key := range f.doc.Keys() {
		if !listsTools && !slices.Contains(agentKeys, key) && misspelt(key, limits) {
			return fmt.Sprintf("the key %s on line %d seems to be a misspelt limit on its tools", key, f.doc.Line(key))
		}
		if line := f.doc.Line(key); keyAt[line] == "" || slices.Contains(limits, key) {
			keyAt[line] = key
		}
	}
	// owner is the key that the current line belongs to, and ownerLine the line on which that stands.
	var owner, ownerLine string
	number := 0
	for line := range strings.SplitSeq(f.head(source), "\n") {
		number++
		key := keyAt[number]
		if key != "" {
			owner = key
			ownerLine = line
		}
		if !slices.Contains(limits, key) && f.looksLikeLimit(line, owner, ownerLine) {
			return fmt.Sprintf("line %d seems to limit its tools but cannot be read that way", number)
		}
	}
	if cutOffLimit(f.doc.Body) {
		return "a --- line seems to have cut a limit on its tools off the front matter"
	}
	return ""
}

// looksLikeLimit reports whether line, which was read as part of the key owner, seems meant as a limit.
func (f *agentFile) looksLikeLimit(line, owner, ownerLine string) bool {
	if f.doc.Broken(owner) && limitWithin().MatchString(line) {
		return true
	}
	if !limitAtStart().MatchString(line) {
		return false
	}
	isNested := indentOf(line) > indentOf(ownerLine) && f.mayNest(owner, ownerLine)
	return !isNested
}

// misspelt reports whether word is a typing mistake for one of options.
func misspelt(word string, options []string) bool {
	near := text.Closest(word, options)
	return near != "" && max(len(near), len(word))-min(len(near), len(word)) <= 1
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// mayNest reports whether what is indented below key is meant to be part of its value.
func (f *agentFile) mayNest(key, line string) bool {
	node := f.doc.Node(key)
	if node == nil || node.Kind == yamltree.Scalar {
		return blockHeader().MatchString(line)
	}
	return !slices.Contains(agentKeys, key) || slices.Contains(nestingKeys, key) || slices.Contains(permissionKeys, key)
}

// cutOffLimit reports whether body starts with what looks like the rest of the front matter.
func cutOffLimit(body string) bool {
	found := false
	for line := range strings.Lines(body) {
		switch key, _, _ := strings.Cut(line, ":"); {
		case strings.TrimSpace(line) == "---":
			return found
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, "```"):
			return false
		case slices.Contains(toolKeys, key):
			found = true
		}
	}
	return false
}

package judge

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A manifest holds some of the check's settings beside the project's dependencies. To
// run the check as it was, only those settings go back, since new code may need a new dependency.

func isManifest(file string) bool {
	return slices.Contains([]string{"package.json", "pyproject.toml", "setup.cfg"}, path.Base(file))
}

// mayHoldTests reports whether a source file may end in its own tests, which are then treated like such settings.
func mayHoldTests(file string) bool { return path.Ext(file) == ".rs" && !isTest(file) }

var inlineTests = text.Regexp(`(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*`)

var (
	checkKeys    = []string{"scripts", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "xo"}
	checkSection = text.Regexp(`^\[+(tool[.:])?(pytest|tox|coverage|ruff|mypy|pyright|flake8|pylint|black)\b`)
	anySection   = text.Regexp(`^\[+[\w"]`)
)

// checkPart returns the part of a manifest that belongs to the check.
func checkPart(file, text string) string {
	if path.Ext(file) == ".json" {
		return withCheckOf(file, "{}", text)
	}
	return withCheckOf(file, "", text)
}

// withCheckOf returns the manifest own with the check's settings of other.
func withCheckOf(file, own, other string) string {
	if mayHoldTests(file) {
		return inlineTests().ReplaceAllString(own, "") + inlineTests().FindString(other)
	}
	if path.Ext(file) != ".json" {
		return sections(own, false) + "\n" + sections(other, true)
	}
	var fields, otherFields map[string]json.RawMessage
	if json.Unmarshal([]byte(own), &fields) != nil || json.Unmarshal([]byte(other), &otherFields) != nil || fields == nil {
		return other
	}
	for _, key := range checkKeys {
		delete(fields, key)
		if value, ok := otherFields[key]; ok {
			fields[key] = value
		}
	}
	data, _ := json.MarshalIndent(fields, "", "  ") // it was decoded a moment ago
	return string(data) + "\n"
}

// sections returns the sections of a TOML or INI file that belong to the check, or all the others.
func sections(text string, ofCheck bool) string {
	var b strings.Builder
	inCheck := false
	for line := range strings.Lines(text) {
		if anySection().MatchString(line) {
			inCheck = checkSection().MatchString(line)
		}
		if inCheck == ofCheck {
			b.WriteString(line)
		}
	}
	return strings.TrimSpace(b.String()) + "\n"
}

package secret

import (
	"iter"
	"slices"
	"strings"
)

// Lines returns what gives a private file away wherever it is printed: its lines, its secrets, and the
// passwords that are plain words. Much of that may be ordinary text, so the caller sifts it with [NotIn].
func Lines(content string) []string {
	found := InFile("", content, true)
	for line := range strings.Lines(content) {
		if strings.ContainsFunc(line, isAlphanumeric) {
			found = append(found, strings.TrimSpace(line))
		}
	}
	for _, s := range found {
		if name, _, value := cutAssignment(s); assigned(name, value, s) != nil {
			found = append(found, value)
		}
	}
	return Usable(slices.DeleteFunc(found, stockValue().MatchString))
}

// stockValue matches the values that everybody's tests use, such as test-token.
var stockValue = lazily(`(?i)^(test|dev|dummy|fake|example)([_-](api|access|auth|jwt|secret|token|key|password))+$`)

// NotIn returns the secrets that occur in none of texts.
func NotIn(secrets []string, texts iter.Seq[string]) []string {
	secrets = Usable(secrets)
	if len(secrets) == 0 {
		return nil
	}
	x := newIndex(secrets)
	seen := map[string]bool{}
	for text := range texts {
		for at := range len(text) {
			for _, secret := range x.candidates(text[at:]) {
				if strings.HasPrefix(text[at:], secret) {
					seen[secret] = true
				}
			}
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return seen[secret] })
}

// Without returns the content of a file of settings with its secrets left empty, so that its program can still read it.
func Without(content string, secrets []string) string {
	for _, secret := range Usable(secrets) {
		rest := ""
		if _, start, _ := cutAssignment(secret); start != "" {
			rest = start + `""`
		}
		content = strings.ReplaceAll(content, secret, rest)
	}
	return content
}

// cutAssignment parts a text that gives a value to the name of a secret. start ends after the sign.
func cutAssignment(s string) (name, start, value string) {
	m := assignment().FindStringSubmatch(s)
	if m == nil || !strings.HasPrefix(s, m[0]) || !IsName(m[1]) || strings.HasSuffix(s, "@") {
		return "", "", ""
	}
	return m[1], s[:strings.Index(s, m[2])+len(m[2])], m[3] + m[4] + m[5]
}

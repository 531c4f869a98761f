package shellword

import "testing"

func TestQuote(t *testing.T) {
	for word, want := range map[string]string{
		"@me/a-1.2_b": "@me/a-1.2_b",
		"":            "''",
		"a b":         "'a b'",
		"a\n":         "'a\n'",
		"$HOME":       "'$HOME'",
		"a's":         `'a'\''s'`,
	} {
		if got := Quote(word); got != want {
			t.Errorf("Quote(%q) = %s, want %s", word, got, want)
		}
	}
}

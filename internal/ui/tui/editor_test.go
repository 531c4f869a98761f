package tui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestAPasteIsEditedAsOneCharacter(t *testing.T) {
	left, x := tea.KeyPressMsg{Code: tea.KeyLeft}, tea.KeyPressMsg{Code: 'x', Text: "x"}
	for want, keys := range map[string][]tea.KeyPressMsg{
		"é xa\tb": {left, x},
		"é a\tbx": {left, {Code: tea.KeyRight}, x},
		"é x":     {{Code: tea.KeyBackspace}, x},
		"é ":      {left, {Code: tea.KeyDelete}},
		"é xx":    {{Code: 'w', Mod: tea.ModCtrl}, x, x},
		"é a\tb":  {left, {Code: 'u', Mod: tea.ModAlt}},
	} {
		e := newEditor(Options{})
		e.resize(80, 24)
		e.paste("é ")
		e.paste("a\tb")
		for _, key := range keys {
			e.press(key)
		}
		if got := e.text(); got != want {
			t.Errorf("%v gave %q, want %q", keys, got, want)
		}
	}
}

func TestTabCompletesAFile(t *testing.T) {
	files := strings.Split("README.md,docs/my notes.md,src/lexer.go,src/parse.go,src/parse_test.go", ",")
	for typed, want := range map[string]string{
		"see @s": "see @src/", "@src/p": "@src/parse", "@LEX": "@src/lexer.go ", "@notes": `@"docs/my notes.md" `,
		"me@s": "me@s", "@none": "@none", "a\n@R": "a\n@README.md ",
	} {
		e := newEditor(Options{Files: func() []string { return files }})
		e.resize(80, 24)
		e.paste(typed + "!")
		e.press(tea.KeyPressMsg{Code: tea.KeyLeft})
		e.press(tea.KeyPressMsg{Code: tea.KeyTab})
		if got := e.text(); got != want+"!" {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}

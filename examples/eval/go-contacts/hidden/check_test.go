package contacts

import "testing"

func TestCheckPhone(t *testing.T) {
	for _, c := range []struct{ line, phone, card string }{
		{"Bo, bo@example.com, 555-0199 ", "555-0199", "Bo\nEmail: bo@example.com\nTel: 555-0199\n"},
		{"Bo,bo@example.com", "", "Bo\nEmail: bo@example.com\n"},
	} {
		got, err := Parse(c.line)
		if err != nil || got.Phone != c.phone || got.Card() != c.card {
			t.Errorf("Parse(%q) = %+v, %v, with the card %q", c.line, got, err, got.Card())
		}
	}
}

func TestCheckColumns(t *testing.T) {
	for _, line := range []string{"", "Bo", "Bo,bo@example.com,555-0199,extra"} {
		if _, err := Parse(line); err == nil {
			t.Errorf("Parse(%q) gave no error", line)
		}
	}
}

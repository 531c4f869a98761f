package contacts

import "testing"

func TestParseAndCard(t *testing.T) {
	contact, err := Parse("Ada, ada@example.com")
	if got, want := contact.Card(), "Ada\nEmail: ada@example.com\n"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

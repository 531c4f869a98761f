package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretsAreHiddenHoweverTheyAreCut(t *testing.T) {
	secrets := []string{"sk-12345s", "sk-12345s-long", "short"}
	const text = "a sk-12345s b sk-12345s-long short sk-12345sk-1 sk-123"
	want := "a " + Mark + " b " + Mark + " short " + Mark + "k-1 sk-123"
	if got := Redactor(secrets)(text); got != want {
		t.Errorf("whole: %q", got)
	}
	for size := 1; size <= len(text); size++ {
		var got strings.Builder
		w := NewWriter(&got, secrets)
		for piece := range slices.Chunk([]byte(text), size) {
			if _, err := w.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Close(); err != nil || got.String() != want {
			t.Errorf("in pieces of %d: %q, %v", size, got.String(), err)
		}
	}
}

func TestAKeyInAURLIsFoundInBothSpellings(t *testing.T) {
	got := InURL("https://me:p%40ss@${HOST}/v1?api-version=2&key=a%2Bb+c")
	if want := []string{"p%40ss", "p@ss", "a%2Bb+c", "a+b c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package yamltree

import (
	"strings"
	"testing"
)

func TestAColonInsideAListItem(t *testing.T) {
	n, err := Parse("f", "a: {list: [127.0.0.1:8080, qwen3:8b, a:b:c, http://x:1, key: value]}")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, item := range n.Get("a").Get("list").Items {
		got = append(got, item.Text)
	}
	if want := "127.0.0.1:8080|qwen3:8b|a:b:c|http://x:1|"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

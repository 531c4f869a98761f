package items

import (
	"strings"
	"testing"
)

func TestAFileNamedLikeAGlobHidesNoMatch(t *testing.T) {
	dir := tree(t, map[string]string{"*.txt": "", "[ab].txt": "", "a.txt": "", "*/c.txt": "", "d/c.txt": "", "[odd": ""})
	for glob, want := range map[string]string{
		"*.txt":    "*.txt */c.txt [ab].txt a.txt d/c.txt",
		"[ab].txt": "[ab].txt a.txt",
		"*/c.txt":  "*/c.txt d/c.txt",
		"!*.txt":   "[odd",
		"[odd":     "[odd",
	} {
		found, _, err := Load(t.Context(), Source{Dir: dir, Files: []string{glob}})
		var names []string
		for _, item := range found {
			names = append(names, item.Name)
		}
		if got := strings.Join(names, " "); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", glob, got, err, want)
		}
	}
}

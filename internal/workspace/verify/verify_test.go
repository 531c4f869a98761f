//go:build unix

package verify

import (
	"strings"
	"testing"
)

func TestAFailureGivesTheTreesPathsAsRelativeOnes(t *testing.T) {
	dir := t.TempDir()
	for printed, want := range map[string]string{
		dir + "/a.go:3":                "./a.go:3",
		`File "` + dir + `/p/a.py"`:    `File "./p/a.py"`,
		"at (file://" + dir + "/a.js)": "at (./a.js)",
		"/elsewhere" + dir + "/a.go":   "/elsewhere" + dir + "/a.go",
		dir + "2/a.go":                 dir + "2/a.go",
	} {
		result, err := Verifier{Command: "echo '" + printed + "'; exit 1"}.Run(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		_, output, _ := strings.Cut(result.Failure, "\n")
		if strings.TrimSpace(output) != want {
			t.Errorf("%q became %q, want %q", printed, output, want)
		}
	}
}

package private

import "testing"

func TestHas(t *testing.T) {
	files := New([]string{"secrets/**", "!.env.test"})
	for path, want := range map[string]bool{
		".env":                 true,
		"web/.env.local":       true,
		"deploy/prod.env":      true,
		".env~":                true,
		".env copy 2":          true,
		".netrc.bak":           true,
		".id_rsa.swp":          true,
		".env_example":         false,
		".env.example~":        true,
		".env_tools/a.py":      false,
		".environment.bak":     false,
		".envrc":               true,
		"secrets/a/key.txt":    true,
		".env.test":            false,
		".env.example":         false,
		".env.local.sample":    false,
		".env/bin/activate":    false,
		"src/environment.go":   false,
		"docs/secrets/note.md": false,
	} {
		if got := files.Has(path, false); got != want {
			t.Errorf("Has(%q) = %v, want %v", path, got, want)
		}
	}
}

package owners_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/batch/owners"
)

const (
	gitHub = "\ufeff# Owners\r\n* @all\r\n*.js @js @All # why\r\n/docs/* docs@example.technology\r\napps/ @o/apps\r\n/apps/free\r\n" +
		"**/logs @logs\r\n/my\\ é/{x}/$id @odd\r\n/\\[id\\] @id\r\n!a @no\r\n[ab].go @no\r\n*.go team\r\n"
	gitLab = "* @all\nlib/a.rb @a words\n[Docs][2] @docs\n*.md\n!/old/\n^[Data base] @@maintainer\n/db/\n[docs]\nREADME.md @g/s/readme\n[Open\n"
	gitea  = ".*\\\\.go @go # why\n!src/.* @rest\nsrc/.* @o/src bare\n*.md @no\nalone\n"
)

func TestDialects(t *testing.T) {
	for _, c := range []struct {
		kind    forge.Kind
		content string
		skipped int
		want    map[string]string
	}{
		{forge.GitHub, gitHub, 3, map[string]string{
			"a.go": "@all", "x/a.js": "@All @js", "a.JS": "@all", "docs/a": "docs@example.technology", "docs/x/a": "@all", "x/apps/y/a": "@o/apps",
			"apps": "@all", "apps/free/a": "", "x/logs/a": "@logs", "my é/{x}/$id": "@odd", "[id]/a": "@id", ".env": "@all",
		}},
		{forge.GitLab, gitLab, 1, map[string]string{
			"x/lib/a.rb": "@a", "x/a.md": "@all @docs", "old/a.md": "@all", "README.md": "@all @g/s/readme", "db/x/a": "@@maintainer @all",
		}},
		{forge.Gitea, gitea, 2, map[string]string{"src/a.go": "@bare @go @o/src", "a.go": "@go @rest", "ago": "@rest"}},
	} {
		file, err := owners.Read(c.kind, fstest.MapFS{"CODEOWNERS": {Data: []byte(c.content)}}.ReadFile)
		if err != nil || len(file.Notices) != c.skipped {
			t.Fatalf("%s: %v, %v", c.kind, file, err)
		}
		for path, want := range c.want {
			if got := strings.Join(file.Of(path), " "); got != want {
				t.Errorf("%s gives %s to %q, not %q", c.kind, path, got, want)
			}
		}
	}
}

func TestPlaces(t *testing.T) {
	for _, c := range []struct {
		kind        forge.Kind
		files, want string
	}{
		{forge.GitHub, "CODEOWNERS .github/CODEOWNERS", ".github/CODEOWNERS"},
		{forge.GitLab, ".github/CODEOWNERS .gitlab/CODEOWNERS docs/CODEOWNERS", "docs/CODEOWNERS"},
		{forge.Gitea, ".github/CODEOWNERS", ""},
		{"", ".gitea/CODEOWNERS", ".gitea/CODEOWNERS"},
	} {
		files := fstest.MapFS{}
		for name := range strings.FieldsSeq(c.files) {
			files[name] = &fstest.MapFile{Data: []byte(".* @a")}
		}
		file, err := owners.Read(c.kind, files.ReadFile)
		if err != nil || file.Path != c.want || (file.Of("x") != nil) != (c.kind == "") {
			t.Errorf("%v: %v, %v", c, file, err)
		}
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	if _, err := owners.Read("", func(string) ([]byte, error) { return nil, fs.ErrPermission }); err == nil {
		t.Error("an unreadable file passed")
	}
	if _, err := owners.Read("", func(string) ([]byte, error) { return []byte(strings.Repeat("#", 4<<20)), nil }); err == nil {
		t.Error("a file of 4 MB passed")
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range []string{gitHub, gitLab, gitea} {
		f.Add(content, "src/a.go")
	}
	f.Fuzz(func(t *testing.T, content, path string) {
		for _, kind := range []forge.Kind{"", forge.GitHub, forge.GitLab, forge.Gitea} {
			file, err := owners.Read(kind, func(string) ([]byte, error) { return []byte(content), nil })
			if err != nil {
				continue
			}
			if slices.ContainsFunc(file.Of(path), func(owner string) bool { return !strings.Contains(owner, "@") }) {
				t.Errorf("%s: %q", kind, file.Of(path))
			}
		}
	})
}

package items

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAForceAddedFileIsAnItem(t *testing.T) {
	dir := fixture.Repo(t, fixture.Files{".gitignore": "out/\n", "out/kept.go": "", "out/built.go": ""})
	fixture.Git(t, dir, "add", "-f", "out/kept.go")
	items, _, err := Load(t.Context(), Source{Dir: dir, Files: []string{"*.go"}, Env: fixture.Env(t.TempDir())})
	if err != nil || len(items) != 1 || items[0].Paths[0] != "out/kept.go" {
		t.Errorf("got %v, %v", items, err)
	}
}

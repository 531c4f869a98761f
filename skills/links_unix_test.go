//go:build unix

package skills

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestLinksAndPipes(t *testing.T) {
	dir := dirOf(t, fixture.Files{
		"skills/own/SKILL.md": md(), "skills/own/ref.md": "Ref.", "skills/leak/x": "", "skills/pipe/x": "",
		"home/private": "Private.", "home/tools/one/SKILL.md": md(), "home/flat.md": md(),
	})
	for link, target := range map[string]string{
		"skills/again": "own", "skills/loop": ".", "skills/broken": "nowhere", "skills/out": "../home",
		"skills/flat.md": "../home/flat.md", "skills/leak/SKILL.md": "../../home/private",
		"skills/own/outside": "../../home/private", "linked": "home",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, syscall.Mkfifo(dir+"/skills/pipe/SKILL.md", 0o600))
	must(t, syscall.Mkfifo(dir+"/skills/own/pipe", 0o600))

	set := scan(dir + "/skills")
	equal(t, names(set.All()), "flat one own")
	equal(t, get(t, set, "again").Name, "own")
	equal(t, problems(set, dir), []string{"skipped /home/private", "skipped /skills/broken", "skipped /skills/pipe/SKILL.md"})
	equal(t, set.Roots(), []string{dir + "/home/flat.md", dir + "/home/tools/one", dir + "/skills"})
	equal(t, scan(dir+"/linked").Roots(), []string{dir + "/home/flat.md", dir + "/home/tools/one"})

	own := get(t, set, "own")
	equal(t, own.Resources(), []string{"ref.md"})
	for _, rel := range []string{"outside", "pipe", "../leak/x", dir + "/home/private", "."} {
		if content, err := own.Resource(rel); err == nil {
			t.Errorf("%s gave %q", rel, content)
		}
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	kit "github.com/muster/muster/internal/testkit/fixture"
)

func TestPrivateFilesAreHiddenAsFarAsEachSystemCan(t *testing.T) {
	all, err := detect()
	if err != nil || !all.Mounts {
		t.Skip("this system's sandbox has no mounts")
	}
	for f, want := range map[features]string{all: "created\n", {ABI: all.ABI}: "beside\ncreated\n"} {
		dir := kit.Dir(t, kit.Files{"work/.env": "beside\n", "other/.env": "elsewhere\n"})
		work := filepath.Join(dir, "work")
		output, err := os.Create(filepath.Join(t.TempDir(), "output"))
		must(t, err)
		box := Box{system: system{features: f}}
		policy := Policy{Home: t.TempDir(), Writable: []string{work}, Private: []string{work + "/.env", dir + "/other/.env"}}
		script := "echo created > new; cat .env ../other/.env new 2>/dev/null"
		process, err := box.Start(policy, Program{Args: []string{"/bin/sh", "-c", script}, Dir: work, Env: kit.Env(policy.Home), Output: output})
		must(t, err)
		process.Wait()
		must(t, box.Close())
		must(t, output.Close())
		if got := kit.Read("", output.Name()); got != want {
			t.Errorf("with %+v, the command read %q, want %q", f, got, want)
		}
	}
}

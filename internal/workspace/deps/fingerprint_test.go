package deps_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAnEditDeepInsideACopyIsNoticed(t *testing.T) {
	for _, folder := range []string{"node_modules/a/lib/", ".venv/lib/python3/site-packages/a/lib/"} {
		w := newWorld(t, nil, files{".venv/pyvenv.cfg": "", folder + "edited": "1", folder + "gone": "1", folder + "same": "1", folder + "sub/f": "1"})
		w.spec.Copy = []string{"node_modules", ".venv"}
		w.provide(0)
		outside := fixture.Dir(t, files{"f": "outside"})
		w.sh(w.slot, "cd "+folder+"; ln same '"+outside+"/same'; echo 2 >edited; echo 2 >new; rm -r gone sub; ln -s '"+outside+"' sub")
		w.provide(0)
		w.want(files{folder + "edited": "1", folder + "gone": "1", folder + "new": missing, folder + "sub/f": "1"})
		before, _ := os.Stat(filepath.Join(outside, "same"))
		after, _ := os.Stat(filepath.Join(w.slot, folder, "same"))
		if !os.SameFile(before, after) || fixture.Read(outside, "f") != "outside" {
			t.Errorf("%s: more was written than had been altered", folder)
		}

		fixture.Write(t, w.user, files{folder + "edited": "patched"})
		w.provide(0)
		w.want(files{folder + "edited": "patched"})
	}
}

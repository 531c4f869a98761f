package deps_test

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestNodeLoadsTheSlotsWorkspacePackage(t *testing.T) {
	w := newWorld(t, files{"packages/greet/index.js": "console.log('slot')"}, files{"packages/greet/index.js": "console.log('user')"})
	w.needs("node")
	fixture.Write(t, w.user, files{"node_modules/.bin/greet": "NODE_PATH=\"" + w.user + "/packages\" node -e 'require(\"greet/index.js\")'"})
	w.sh(w.user, "ln -s ../packages/greet node_modules/linked")
	w.provide(0)
	if got := w.sh(w.slot, `node -e 'require("linked")'; sh node_modules/.bin/greet`); got != "slot\nslot\n" {
		t.Errorf("got %q", got)
	}
}

func TestPythonImportsTheSlotsCode(t *testing.T) {
	w := newWorld(t, files{".gitignore": "", "src/a.py": "print('slot a')", "flat/b.py": "print('slot b')"},
		files{"src/a.py": "print('user a')", "flat/b.py": "print('user b')", ".venv/.gitignore": "*\n"})
	w.needs("python3")
	w.sh(w.user, "python3 -m venv --without-pip .venv")
	packages := strings.TrimSpace(w.sh(w.user, "echo .venv/lib/*/site-packages")) + "/"
	fixture.Write(t, w.user, files{
		packages + "__editable__.a.pth":          w.user + "/src\n",
		packages + "__editable__.b.pth":          "import __editable___b_finder\n",
		packages + "__editable___b_finder.py":    "import sys\nsys.path.append('" + w.user + "/flat')\n",
		packages + "a.egg-link":                  w.user + "\n" + w.user + "2\n/other" + w.user,
		packages + "a.dist-info/direct_url.json": `{"url": "file://` + w.user + `"}`,
		".venv/bin/tool":                         "#!" + w.user + "/.venv/bin/python\nimport a, b\n",
	})
	// Bytecode of this kind is used whatever becomes of its source.
	w.sh(w.user, "chmod +x .venv/bin/tool; .venv/bin/python -m compileall -q --invalidation-mode unchecked-hash "+packages)
	w.provide(0)

	got := w.sh(w.slot, `.venv/bin/tool; . .venv/bin/activate; command -v python`)
	if want := "slot a\nslot b\n" + filepath.Join(w.slot, ".venv/bin/python") + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	w.want(files{
		packages + "a.egg-link":                  w.slot + "\n" + w.user + "2\n/other" + w.user,
		packages + "a.dist-info/direct_url.json": `{"url": "` + (&url.URL{Scheme: "file", Path: w.slot}).String() + `"}`,
	})
	fixture.Lacks(t, fixture.Read(w.slot, ".venv/pyvenv.cfg"), w.user)

	fixture.Write(t, w.slot, files{packages + "__pycache__/mark": "kept"})
	w.provide(0)
	w.want(files{packages + "__pycache__/mark": "kept"})

	fixture.Write(t, w.slot, files{packages + "left-1.dist-info/RECORD": ""})
	w.provide(0)
	w.want(files{packages + "left-1.dist-info/RECORD": missing})
}

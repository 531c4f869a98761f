package sandbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/shell/egress"
)

// registry serves the package greet to pip and to npm, and returns its address.
func (f *fixture) registry() string {
	dir := filepath.Join(f.root, "registry")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	f.Cleanup(server.Close)
	f.write("registry/greet.py", "print('from pip')")
	f.write("registry/greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n")
	f.write("registry/greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
	f.write("registry/greet-1.dist-info/RECORD", "")
	f.write("registry/simple/greet/index.html", `<a href="/greet-1-py3-none-any.whl">greet-1-py3-none-any.whl</a>`)
	f.write("registry/package/package.json", `{"name": "greet", "version": "1.0.0"}`)
	f.write("registry/package/index.js", "console.log('from npm')")
	f.write("registry/greet", fmt.Sprintf(`{"name": "greet", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "greet", "version": "1.0.0", "dist": {"tarball": "%s/greet.tgz"}}}}`, server.URL))
	f.outside(`cd "$ROOT/registry"; tar czf greet.tgz package; python3 -m zipfile -c greet-1-py3-none-any.whl greet.py greet-1.dist-info`)
	return server.Listener.Addr().String()
}

func TestPackageManagersInstallFromAListedRegistry(t *testing.T) {
	const pip = `"$(python3 -c 'import sys; print(sys.executable)')" -m pip` // after an install, pyenv's shim writes in the home folder
	for program, line := range map[string]string{
		pip:   pip + " install -q --disable-pip-version-check --retries 0 --target lib -i http://%s/simple greet; python3 lib/greet.py",
		"uv":  "uv pip install -q --target lib -i http://%s/simple greet; python3 lib/greet.py",
		"npm": "echo {} > package.json; npm install --no-audit --no-update-notifier --fetch-retries 0 --registry http://%s greet; node node_modules/greet",
	} {
		t.Run(program[strings.LastIndex(program, " ")+1:], func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, detected(t))
			f.need("python3")
			if !f.support().Hosts || exec.Command("sh", "-c", program+" --version").Run() != nil {
				t.Skip("no namespaces, or no " + program)
			}
			registry := f.registry()
			f.policy.Hosts = egress.Policy{Hosts: []string{f.site()}}
			f.fails(fmt.Sprintf(line, registry), "`sandbox.hosts`")
			f.policy.Hosts = egress.Policy{Hosts: []string{registry}}
			f.passes(fmt.Sprintf(line, registry))
			// A registry on another machine is reached through the proxy.
			f.passes(`rm -rf lib node_modules package-lock.json "$npm_config_cache" "$UV_CACHE_DIR"; unset NO_PROXY no_proxy; ` + fmt.Sprintf(line, registry))
		})
	}
}

func TestUVIsOfflineUnlessItsIndexIsListed(t *testing.T) {
	f := newFixture(t, detected(t))
	if !f.support().Hosts {
		t.Skip("no namespaces")
	}
	f.policy.Hosts = egress.Policy{Hosts: []string{"index.test"}}
	f.passes(`test "$UV_OFFLINE" = 1 # uv pip install -i https://other.test/simple x`)
	f.passes(`test -z "$UV_OFFLINE" # uv pip install -i https://index.test/simple x`)
	f.fails("echo Packages were unavailable because the network was disabled.; false", "UV_OFFLINE=0")
	f.env = append(f.env, "UV_INDEX=ours=https://index.test/simple")
	f.passes(`test -z "$UV_OFFLINE"`)
}

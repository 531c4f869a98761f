package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// toolEnv prepares the environment and the files that let build tools work with a read-only home.
//
// Commands can plant links in the cache and the temporary folder, and this runs unconfined,
// so it writes there only through roots.
type toolEnv struct {
	env         map[string]string
	home        string
	command     string   // the program's arguments
	network     bool     // the command has the network, or some hosts
	gateway     *gateway // the way to those hosts, or nil
	cache, temp *os.Root
	err         error // the first failure to write
}

func newToolEnv(p Policy, env []string, temp string) (*toolEnv, error) {
	t := &toolEnv{env: variables(env), home: p.Home}
	var err error
	if t.temp, err = openRoot(temp); err != nil {
		return nil, err
	}
	if t.cache, err = openRoot(p.CacheDir); err != nil {
		t.temp.Close()
		return nil, err
	}
	return t, nil
}

func variables(env []string) map[string]string {
	values := map[string]string{}
	for _, entry := range env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			values[name] = value
		}
	}
	return values
}

func openRoot(dir string) (*os.Root, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// noteError keeps err if it is the first failure.
func (t *toolEnv) noteError(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *toolEnv) close() {
	t.cache.Close()
	t.temp.Close()
}

func (t *toolEnv) environ() []string {
	env := make([]string, 0, len(t.env))
	for name, value := range t.env {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// cacheVariables maps each variable that names a cache to its folder in the CacheDir.
// Tools that are not here follow XDG_CACHE_HOME.
var cacheVariables = map[string]string{
	"XDG_CACHE_HOME":          "xdg",
	"GOCACHE":                 "go-build",
	"GOLANGCI_LINT_CACHE":     "golangci-lint",
	"STATICCHECK_CACHE":       "staticcheck",
	"npm_config_cache":        "npm",
	"YARN_CACHE_FOLDER":       "yarn",
	"BUN_INSTALL_CACHE_DIR":   "bun",
	"PIP_CACHE_DIR":           "pip",
	"UV_CACHE_DIR":            "uv",
	"CCACHE_DIR":              "ccache",
	"CLANG_MODULE_CACHE_PATH": "clang",
}

// downloads are the folders of the user's cache that hold what tests need and cannot rebuild.
var downloads = []string{"ms-playwright", "Cypress", "node/corepack/v1/pnpm", "node/corepack/v1/yarn", "pypoetry/virtualenvs", "huggingface/hub"}

// offline makes package managers use what they have, and fail at once rather than retry.
var offline = map[string]string{"npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "PIP_RETRIES": "0"}

// redirect makes tools write to the temporary folder and the cache.
func (t *toolEnv) redirect() {
	temp := t.temp.Name()
	for _, variable := range []string{"TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"} {
		t.env[variable] = temp
	}
	delete(t.env, "GOTMPDIR")
	t.addOption("JAVA_TOOL_OPTIONS", "-Djava.io.tmpdir="+temp) // Java ignores TMPDIR
	// On macOS, git and cc find their programs through this file, so commands must not share the user's.
	t.env["xcrun_db"] = filepath.Join(temp, "xcrun_db")
	userCache := cmp.Or(t.env["XDG_CACHE_HOME"], t.inHome(".cache"))
	for _, name := range downloads {
		t.linkEntries(filepath.Join(userCache, name), filepath.Join("xdg", name))
	}
	delete(t.env, "NPM_CONFIG_CACHE")
	for variable, name := range cacheVariables {
		t.env[variable] = t.inCache(name)
	}
	if !t.network {
		maps.Copy(t.env, offline)
	}
	if t.gateway != nil {
		t.useGateway()
	}
	t.redirectGo()
	t.redirectCargo()
	t.redirectMaven()
	t.redirectGradle()
}

// inHome returns the path of name in the home folder, or "" if there is no home.
func (t *toolEnv) inHome(name string) string {
	if t.home == "" {
		return ""
	}
	return filepath.Join(t.home, name)
}

func (t *toolEnv) inCache(name string) string { return filepath.Join(t.cache.Name(), name) }

func (t *toolEnv) addOption(variable, option string) {
	t.env[variable] = strings.TrimSpace(t.env[variable] + " " + option)
}

// writeTemp writes a file in the temporary folder, and returns its path.
func (t *toolEnv) writeTemp(name, text string) string {
	t.noteError(replace(t.temp, name, []byte(text)))
	return filepath.Join(t.temp.Name(), name)
}

// replace writes a file in one step, since running commands may be reading it. Package wholefile
// cannot serve, as it would follow a link out of root.
func replace(root *os.Root, name string, data []byte) error {
	temp := name + "." + rand.Text()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := root.WriteFile(temp, data, 0o600); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

// link makes name lead to target, if target exists and name does not.
func (t *toolEnv) link(root *os.Root, target, name string) {
	if _, err := root.Lstat(name); err == nil || !ondisk.Exists(target) {
		return
	}
	err := root.MkdirAll(filepath.Dir(name), 0o700)
	if err == nil {
		err = root.Symlink(target, name)
	}
	if !errors.Is(err, fs.ErrExist) {
		t.noteError(err)
	}
}

// linkEntries makes what is in dir appear in a folder of the cache, where more can be added.
func (t *toolEnv) linkEntries(dir, name string) {
	entries, _ := os.ReadDir(dir) // the user may not have the tool
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			t.link(t.cache, filepath.Join(dir, e.Name()), filepath.Join(name, e.Name()))
		}
	}
}

package configs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Env is an environment in the form of [os.Environ]. Nil stands for that of this process.
type Env []string

// Get returns the value of a variable, or "".
func (e Env) Get(name string) string {
	if e == nil || name == "" {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// has reports whether a variable is set, even to "".
func (e Env) has(name string) bool {
	return slices.ContainsFunc(e.List(), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// List returns the entries.
func (e Env) List() []string {
	if e == nil {
		return os.Environ()
	}
	return e
}

// Home returns the user's home folder or, if there is none, the folder for temporary files.
func (e Env) Home() string { return cmp.Or(e.Get("HOME"), e.Get("USERPROFILE"), os.TempDir()) }

// ConfigDir returns the folder of the user's own configuration.
func (e Env) ConfigDir() string { return e.xdg("XDG_CONFIG_HOME", ".config") }

// StateDir returns the folder that holds runs.
func (e Env) StateDir() string { return e.xdg("XDG_STATE_HOME", ".local/state") }

// CacheDir returns the folder for what muster can fetch or build again.
func (e Env) CacheDir() string { return e.xdg("XDG_CACHE_HOME", ".cache") }

func (e Env) xdg(variable, fallback string) string {
	// The XDG specification says to ignore a relative path.
	if dir := e.Get(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "muster")
	}
	return filepath.Join(e.Home(), fallback, "muster")
}

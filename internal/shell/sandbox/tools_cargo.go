package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
)

// redirectCargo leaves Cargo on the user's crates until something is downloaded. It can have
// only one home, so from then on it has one in the cache, to which the user's crates are added.
func (t *toolEnv) redirectCargo() {
	if filepath.IsAbs(t.env["CARGO_TARGET_DIR"]) {
		delete(t.env, "CARGO_TARGET_DIR") // the default is in the project, which may be written
	}
	user := cmp.Or(t.env["CARGO_HOME"], t.inHome(".cargo"))
	used := ondisk.Exists(t.inCache("cargo/registry")) || ondisk.Exists(t.inCache("cargo/git"))
	if t.gateway != nil && ondisk.Exists(filepath.Join(user, "registry")) {
		used = true // the list may hold no registry, so the user's crates are needed from the start
	}
	if !used && !t.network {
		return
	}
	t.env["CARGO_HOME"] = t.inCache("cargo")
	for _, name := range []string{"config", "config.toml"} {
		inCache := filepath.Join("cargo", name)
		// Settings can name a program, and a command without the network may have left some for one that has it.
		_, err := t.cache.Lstat(inCache)
		target, _ := t.cache.Readlink(inCache)
		if err == nil && target != filepath.Join(user, name) && user != t.env["CARGO_HOME"] {
			t.noteError(t.cache.RemoveAll(inCache))
		}
		t.link(t.cache, filepath.Join(user, name), inCache)
	}
	if !used || user == "" || user == t.env["CARGO_HOME"] {
		return
	}
	const stampFile = "cargo/.borrowed"
	stamp := cargoStamp(user)
	if info, err := t.cache.Lstat(stampFile); err == nil && info.Mode().IsRegular() {
		if old, _ := t.cache.ReadFile(stampFile); string(old) == stamp {
			return
		}
	}
	for _, name := range []string{"registry/index", "registry/cache", "git/db"} {
		t.copyToCache(filepath.Join(user, name), filepath.Join("cargo", name))
	}
	t.noteError(replace(t.cache, stampFile, []byte(stamp)))
}

// cargoStamp returns a text that changes when the user downloads a crate.
func cargoStamp(home string) (stamp string) {
	for _, name := range []string{"registry/cache", "git/checkouts"} {
		entries, _ := os.ReadDir(filepath.Join(home, name)) // either may be missing
		for _, e := range entries {
			if info, err := e.Info(); err == nil {
				stamp += fmt.Sprintln(e.Name(), info.ModTime().UnixNano())
			}
		}
	}
	return stamp
}

// copyToCache adds the files under dir to a folder of the cache. Archives never change, and are
// linked. The rest is copied, if newer, because Cargo rewrites it in place.
func (t *toolEnv) copyToCache(dir, name string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(rel string, e fs.DirEntry, err error) error {
		from := filepath.Join(dir, rel)
		to := filepath.Join(name, rel)
		switch ext := filepath.Ext(rel); {
		case err != nil: // what cannot be read is skipped
		case e.IsDir():
			t.noteError(t.cache.MkdirAll(to, 0o700))
		case ext == ".crate" || ext == ".pack":
			t.link(t.cache, from, to)
		case e.Type().IsRegular():
			t.copyIfNewer(e, from, to)
		}
		return t.err
	})
}

// copyIfNewer copies the file from, whose entry is e, to the name to in the cache.
func (t *toolEnv) copyIfNewer(e fs.DirEntry, from, to string) {
	theirs, err := e.Info()
	if err != nil {
		return
	}
	if ours, err := t.cache.Lstat(to); err == nil && !theirs.ModTime().After(ours.ModTime()) {
		return
	}
	if data, err := os.ReadFile(from); err == nil {
		t.noteError(replace(t.cache, to, data))
	}
}

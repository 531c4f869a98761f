package skills

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/wholefile"
)

//go:embed all:builtin
var embedded embed.FS

// builtinFile is one file of a built-in skill.
type builtinFile struct {
	rel    string
	data   []byte
	script bool
}

// builtinFiles lists the embedded files, with a hash of them as their version. That is short because
// it is part of the path in every catalog.
var builtinFiles = sync.OnceValues(func() (files []builtinFile, version string) {
	hash := sha256.New()
	// Reading embedded files cannot fail.
	_ = fs.WalkDir(embedded, "builtin", func(name string, entry fs.DirEntry, _ error) error {
		if isClutter(entry.Name()) {
			return fs.SkipDir
		}
		if data, err := embedded.ReadFile(name); err == nil {
			script := strings.Contains(name, "/scripts/") || bytes.HasPrefix(data, []byte("#!"))
			files = append(files, builtinFile{rel: strings.TrimPrefix(name, "builtin/"), data: data, script: script})
			fmt.Fprintf(hash, "%s %d\n%s", name, len(data), data)
		}
		return nil
	})
	return files, fmt.Sprintf("%x", hash.Sum(nil)[:4])
})

// prepareCache makes sure that cache holds the built-in skills intact, and a folder for indexes.
// Each file appears at once, and all writers write the same, so processes need no lock.
func prepareCache(cache string) (t tree, indexDir string) {
	root, err := makeFolder(cache)
	if err != nil {
		t.skip(cache, "cannot unpack the built-in skills: "+reason(err))
		return t, ""
	}
	t.root = root
	files, version := builtinFiles()
	for _, f := range files {
		target := filepath.Join(t.root, version, filepath.FromSlash(f.rel))
		if !f.isAt(target) {
			// A write can fail because another process made it first.
			if err := f.write(t.root, target); err != nil && !f.isAt(target) {
				t.skip(target, "cannot unpack this built-in file: "+reason(err))
				continue
			}
		}
		if label, name, _ := strings.Cut(f.rel, "/"); isSkillFile(name) {
			t.files = append(t.files, file{path: target, dir: filepath.Dir(target), rel: path.Join(label, name), label: label, builtin: true})
		}
	}
	return t, filepath.Join(t.root, "index")
}

// makeFolder creates dir, and returns its path with links resolved.
func makeFolder(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// isAt reports whether target is an intact copy of f.
func (f builtinFile) isAt(target string) bool {
	info, err := os.Lstat(target)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(f.data)) {
		return false
	}
	executable := info.Mode()&0o100 != 0 || runtime.GOOS == "windows"
	if f.script && !executable {
		return false
	}
	data, err := os.ReadFile(target)
	return err == nil && bytes.Equal(data, f.data)
}

// write replaces target, and whatever below cache stands in its way.
func (f builtinFile) write(cache, target string) error {
	for at := target; at != cache; at = filepath.Dir(at) {
		wantFolder := at != target
		if info, err := os.Lstat(at); err == nil && info.IsDir() != wantFolder {
			_ = os.RemoveAll(at) // if it stays, the write says so
		}
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	// The new file starts outside the skill, where it cannot be listed as a resource.
	options := wholefile.Options{Perm: 0o644, NoSync: true, TempDir: cache, TempPrefix: ".new-"}
	if f.script {
		options.Perm = 0o755
	}
	return options.WriteBytes(target, f.data)
}

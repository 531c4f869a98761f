package verify

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell/testlog"
)

// clockLag exceeds how far the file system's clock runs behind the process's.
const clockLag = 20 * time.Millisecond

// readReports gives reader the JUnit reports in dir that were written after since.
// A command has had its way with dir, so no link is followed out of it.
func readReports(reader *testlog.Reader, dir string, since time.Time) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be read reports no tests
		case entry.IsDir() && name != "." && holdsNoReports(entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".xml" && writtenAfter(entry, since):
			addReport(reader, root, name)
		}
		return nil
	})
}

func holdsNoReports(folder string) bool {
	large := []string{"node_modules", "site-packages", "vendor", "testdata", "fixtures", "resources", "test-classes", "incremental"}
	return strings.HasPrefix(folder, ".") || slices.Contains(large, folder)
}

func writtenAfter(entry fs.DirEntry, since time.Time) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.ModTime().After(since.Add(-clockLag))
}

func addReport(reader *testlog.Reader, root *os.Root, name string) {
	file, err := root.Open(name)
	if err != nil {
		return
	}
	_ = reader.AddJUnit(file) // most XML files are something else
	_ = file.Close()
}

// readOwn returns a regular file of dir, or "".
func readOwn(dir, name string) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := root.ReadFile(name)
	return string(data)
}

package carry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file tells which version of an item's inputs a run has found.

// folderKey is the path of the folder that an item names, if it names one. Its final slash tells it from a file.
func folderKey(prefix string, item batch.Item) string { return path.Join(prefix, item.Name) + "/" }

// Versions returns what gives the version of each file of start, and of each folder.
func Versions(start *gitstore.Listing) func(path string) gitstore.Blob {
	sorted := sync.OnceValue(func() []string { return slices.Sorted(slices.Values(start.Paths)) })
	return func(name string) gitstore.Blob {
		if strings.HasSuffix(name, "/") {
			return folderVersion(name, sorted(), start.Blob)
		}
		return start.Blob(name)
	}
}

// folderVersion stands for those of the sorted files that are below a [folderKey]. It is zero if there are none.
func folderVersion(folder string, sorted []string, version func(string) gitstore.Blob) gitstore.Blob {
	first, _ := slices.BinarySearch(sorted, folder)
	if first == len(sorted) || !strings.HasPrefix(sorted[first], folder) {
		return gitstore.Blob{}
	}
	hash := sha256.New()
	for _, file := range sorted[first:] {
		if !strings.HasPrefix(file, folder) {
			break
		}
		_, _ = fmt.Fprintln(hash, file, version(file)) // a hash takes everything
	}
	return gitstore.Blob{ID: fmt.Sprintf("%.16x", hash.Sum(nil))}
}

// Audit notes the items' files and folders as they are in project, for a run that takes no snapshot. It returns their versions by path.
func (w *Work) Audit(ctx context.Context, project string, items []batch.Item) (func(path string) gitstore.Blob, error) {
	onDisk := func(file string) gitstore.Blob { return gitstore.Blob{ID: FileDigest(filepath.Join(project, file))} }
	list := sync.OnceValues(func() ([]string, error) { return listFiles(ctx, project) })
	// The entry for no path keeps the map in the file, where it says that the run is an audit.
	w.Audited = map[string]gitstore.Blob{"": {}}
	for _, item := range items {
		for _, file := range item.Paths {
			if _, known := w.Audited[file]; !known {
				w.Audited[file] = onDisk(file)
			}
		}
		if len(item.Paths) > 0 || !ondisk.IsDir(filepath.Join(project, item.Name)) {
			continue
		}
		files, err := list()
		if err != nil {
			return nil, err
		}
		folder := folderKey("", item)
		w.Audited[folder] = folderVersion(folder, files, onDisk)
	}
	return func(path string) gitstore.Blob { return w.Audited[path] }, nil
}

// listFiles returns those of project that are not ignored, sorted.
func listFiles(ctx context.Context, project string) ([]string, error) {
	root, err := os.OpenRoot(project)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // it was only read
	files, err := walk.Walker{}.WithTracked().Files(ctx, root, ".")
	slices.Sort(files)
	return files, err
}

// FileDigest stands for the content of a regular file. It is "" for anything else.
func FileDigest(file string) string {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	_, _ = io.Copy(hash, f) // a part of the file has another digest than the whole
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

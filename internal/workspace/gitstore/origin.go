package gitstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	// originFile, in the store's folder, holds its [Origin].
	originFile = "origin.json"
	// borrowedDir, in the store's folder, stands between the store and the user's repository.
	borrowedDir = "borrowed"
)

// Origin says where the files of a store's slots come from. Its paths are absolute.
type Origin struct {
	// Top is the top of the user's tree.
	Top string
	// Objects is the folder of the user's git objects, or "" for a project without a repository.
	Objects string
	// Borrowed is the folder through which slots reach Objects. It holds only a pointer to them,
	// so whoever covers Top with a slot must show Objects here.
	Borrowed string
}

// ReadOrigin returns the origin of the store in dir, as of its last use.
func ReadOrigin(dir string) (Origin, error) {
	var origin Origin
	data, err := os.ReadFile(filepath.Join(dir, originFile))
	if err == nil {
		err = json.Unmarshal(data, &origin)
	}
	if err != nil {
		return Origin{}, fmt.Errorf("read the origin of the store in %s: %w", dir, err)
	}
	return origin, nil
}

// borrow gives the store the user's objects, and records its origin.
func (s *Store) borrow() error {
	origin := Origin{Top: s.top}
	borrowed := filepath.Join(s.dir, borrowedDir)
	var toBorrowed, toUser string
	if s.IsRepository() {
		origin.Objects = filepath.Join(s.commonDir, "objects")
		origin.Borrowed = filepath.Join(borrowed, "objects")
		toBorrowed = alternate(s.retainedRepository()) + alternate(borrowed)
		toUser = alternate(s.commonDir)
	}
	data, _ := json.Marshal(origin) // it holds only texts
	return errors.Join(
		replaceFile(filepath.Join(borrowed, "objects", "info", "alternates"), toUser),
		replaceFile(filepath.Join(s.gitDir, "objects", "info", "alternates"), toBorrowed),
		replaceFile(filepath.Join(s.dir, originFile), string(data)))
}

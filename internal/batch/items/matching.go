package items

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// CompileGrep returns the expression of --grep, in which ^ and $ match at each line.
func CompileGrep(grep string) (*regexp.Regexp, error) {
	// It is checked without the flag, so that an error quotes only what was typed.
	if _, err := regexp.Compile(grep); err != nil {
		return nil, fmt.Errorf(`--grep: %w; it takes RE2 syntax, where \Q…\E encloses plain text`, err)
	}
	return regexp.Compile("(?m)" + grep)
}

// Matching returns those of paths in dir that [Load] would choose for re. What is no longer a plain file does not match.
func Matching(re *regexp.Regexp, dir string, paths []string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var found []string
	var buf bytes.Buffer
	for _, path := range paths {
		info, err := root.Lstat(path)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		held, err := holds(filepath.Join(dir, path), re, &buf)
		if err != nil {
			return nil, err
		}
		if held {
			found = append(found, path)
		}
	}
	return found, nil
}

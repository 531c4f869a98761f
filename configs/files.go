package configs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// ProjectFile is the usual name of a project's own configuration.
const ProjectFile = "muster.yaml"

var (
	projectFileName = regexp.MustCompile(`(?i)^\.?muster\.ya?ml$`)
	usersFileName   = regexp.MustCompile(`(?i)^config\.ya?ml$`)
)

// IsProjectFile reports whether a file of this name configures the project that holds it.
func IsProjectFile(name string) bool { return projectFileName.MatchString(name) }

// FindProjectFile returns the path of the configuration in dir, or of [ProjectFile] if there is none.
// It also takes muster.yml, and either name with a dot before it. Two such files are an error.
func FindProjectFile(dir string) (string, error) { return findFile(dir, projectFileName, ProjectFile) }

func findFile(dir string, pattern *regexp.Regexp, usual string) (string, error) {
	entries, _ := os.ReadDir(dir) // reading the usual name says what is wrong with the folder
	var names []string
	for _, entry := range entries {
		if pattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	switch len(names) {
	case 0:
		return filepath.Join(dir, usual), nil
	case 1:
		return filepath.Join(dir, names[0]), nil
	}
	return "", fmt.Errorf("%s has both %s; put their settings in one, and remove the other", dir, strings.Join(names, " and "))
}

// FileAbove returns the configuration of a folder above dir in its repository, if dir has none. It does not apply to dir.
func FileAbove(dir string) string {
	for i, folder := range ondisk.Ancestors(dir) {
		path, err := FindProjectFile(folder)
		switch {
		case err == nil && !ondisk.Exists(path):
		case i == 0:
			return ""
		default:
			return path
		}
	}
	return ""
}

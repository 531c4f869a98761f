package proc

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// findGitBash returns the shell for Windows. That of Git for Windows comes first, and is seldom on the PATH. The
// bash that Windows itself puts there starts WSL, another system with other paths and programs, and is never taken.
func findGitBash(getenv func(string) string) (string, error) {
	var installs, others []string
	for _, dir := range filepath.SplitList(getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		dir = filepath.Clean(dir)
		if ondisk.Exists(filepath.Join(dir, "git.exe")) { // it is in cmd, bin or mingw64\bin
			installs = append(installs, filepath.Dir(dir), filepath.Dir(filepath.Dir(dir)))
		}
		switch strings.ToLower(filepath.Base(dir)) {
		case "system32", "sysnative", "syswow64", "windowsapps":
		default:
			others = append(others, filepath.Join(dir, "bash.exe"))
		}
	}
	installs = append(installs,
		getenv("GIT_INSTALL_ROOT"), // Scoop's
		filepath.Join(getenv("ProgramFiles"), "Git"),
		filepath.Join(getenv("ProgramFiles(x86)"), "Git"),
		filepath.Join(getenv("LOCALAPPDATA"), "Programs", "Git"),
	)
	var shells []string
	for _, install := range installs {
		shells = append(shells, filepath.Join(install, "bin", "bash.exe")) // this one puts Git's Unix tools on the PATH
	}
	for _, shell := range append(shells, others...) {
		if filepath.IsAbs(shell) && ondisk.Exists(shell) {
			return shell, nil
		}
	}
	return "", errors.New("there is no bash but WSL's; install Git for Windows, or put the folder of your bash.exe on the PATH")
}

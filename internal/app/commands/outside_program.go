package commands

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
)

// FindProgram returns the absolute path of a program, or "". It passes over the relative folders of the PATH.
func (p Policy) FindProgram(name string) string {
	folders := slices.DeleteFunc(filepath.SplitList(p.Env.Get("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	switch {
	case filepath.IsAbs(name):
		folders = []string{""}
	case strings.HasPrefix(name, "~/"):
		folders = []string{p.Env.Home()}
		name = name[len("~/"):]
	case filepath.Base(name) != name:
		folders = []string{p.Dir}
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path
		}
	}
	return ""
}

// listPrograms returns the plain names in the folders of the PATH, as a JSON list.
func (p Policy) listPrograms() string {
	names := []string{"bash", "sh", "zsh"}
	for _, folder := range filepath.SplitList(p.Env.Get("PATH")) {
		entries, _ := os.ReadDir(folder) // a missing folder has no programs
		for _, entry := range entries {
			if plainProgram.MatchString(entry.Name()+" ") && !strings.Contains(entry.Name(), " ") {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return `["` + strings.Join(slices.Compact(names), `","`) + `"]`
}

// resolveCommand names the program, its interpreter and the project's files among its arguments by their paths
// on the user's side, so that nothing in a slot stands in for them. It also returns those paths.
func (p Policy) resolveCommand(command []string) (args, files []string, err error) {
	program := p.FindProgram(command[0])
	if words := strings.Fields(command[0]); program == "" && len(words) > 1 {
		return nil, nil, fmt.Errorf("there is no program %q; no shell reads command, so split the words, as in [%s]", command[0], strings.Join(words, ", "))
	}
	if program == "" {
		return nil, nil, fmt.Errorf("there is no program %q; install it, or give its whole path in command", command[0])
	}
	files = []string{program}
	if interpreter := p.interpreterOf(program); interpreter != "" {
		files = []string{interpreter, program}
	}
	args = slices.Clone(files)
	for _, arg := range command[1:] {
		file := arg
		if !filepath.IsAbs(file) {
			file = filepath.Join(p.Dir, arg)
		}
		// A bare word, such as acp, is a subcommand even if a file has that name.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && strings.ContainsAny(arg, `./\`) {
			arg = file
			files = append(files, file)
		}
		args = append(args, arg)
	}
	return args, files, nil
}

// interpreterOf returns the program that a script would have env look for, or "".
func (p Policy) interpreterOf(script string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(file).ReadSlice('\n') // a binary may have no line
	words := strings.Fields(string(line))
	if len(words) != 2 || words[0] != "#!/usr/bin/env" {
		return ""
	}
	return p.FindProgram(words[1])
}

// checkUnalterable returns an error if workers can change one of files. inPlace says that they write in the user's tree.
func (p Policy) checkUnalterable(files []string, inPlace bool) error {
	writable := append(slices.Clone(p.Config.Sandbox.Writable), cmp.Or(p.Config.Sandbox.Cache, p.project().BuildCache(p.Env.CacheDir())))
	if inPlace {
		writable = append(writable, p.Dir)
	}
	for _, folder := range writable {
		if file := firstIn(folder, files); file != "" {
			return fmt.Errorf("workers can write in %s, so they could replace %s; install it elsewhere", folder, file)
		}
	}
	return nil
}

// inUsersTree reports whether a slot would cover one of files.
func (p Policy) inUsersTree(files []string) bool { return firstIn(walk.Top(p.Dir), files) != "" }

// firstIn returns the first of files that lies in folder or leads there, or "".
func firstIn(folder string, files []string) string {
	for _, file := range files {
		if private.Within(file, folder) || private.Within(ondisk.Resolve(file), ondisk.Resolve(folder)) {
			return file
		}
	}
	return ""
}

// Package eval compares configurations on a suite of tasks, each judged by a check that the agents never see.
//
// A trial is one variant's attempt at one task: an ordinary run in a scratch copy, with a state folder of its own.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Task is one file of a suite. Once loaded, its folders are absolute and its commits are ids.
type Task struct {
	Name   string   `yaml:"-"`
	Prompt string   `yaml:"prompt"`
	Tags   []string `yaml:"tags"`
	// The agents start from the folder Fixture, or from Commit of the project in Repo.
	Fixture string `yaml:"fixture"`
	Commit  string `yaml:"commit"`
	Repo    string `yaml:"repo"`
	Setup   string `yaml:"setup"`
	// Verify is the verify command of its runs, which the agents do see.
	Verify   string            `yaml:"verify"`
	Check    Check             `yaml:"check"`
	Solution Solution          `yaml:"solution"`
	Origins  map[string]string `yaml:",origins" json:"-"`

	file    string
	history *gitstore.History
	// withheld are the suite's own files, which a commit has if the suite was committed before it.
	withheld []string
}

// Check judges a trial. The folder Files, and Paths as Commit has them, are laid over the result first.
type Check struct {
	Command string        `yaml:"command,short"`
	Files   string        `yaml:"files"`
	Commit  string        `yaml:"commit"`
	Paths   []string      `yaml:"paths"`
	Timeout time.Duration `yaml:"timeout"`
}

// Solution is a folder to lay over the start, or a commit to take its place.
type Solution struct {
	Files  string `yaml:"files,short"`
	Commit string `yaml:"commit"`
}

// checkTime is as long as verify may take by default.
const checkTime = 10 * time.Minute

// Suite is a folder of tasks.
type Suite struct {
	Dir string
	// Tasks are in the order of their names.
	Tasks   []*Task
	secrets secrets
}

// Source says which tasks to load.
type Source struct {
	// Path is a suite's folder, or one task's file.
	Path string
	// Project is the repository of the tasks that name none.
	Project string
	// Only, if set, has the names, name patterns and tags of the tasks to take.
	Only []string
	// Skip are YAML files that are not tasks.
	Skip []string
	// Hide are more paths that agents must not read, such as reports.
	Hide []string
	Env  configs.Env
}

// Load reads and checks a suite. It reports the faults of all its tasks at once.
func Load(ctx context.Context, src Source) (*Suite, error) {
	dir, files, err := src.files()
	if err != nil {
		return nil, err
	}
	s := &Suite{Dir: dir}
	var errs []error
	var known []string
	used := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t, err := readTask(name, files[name])
		if err == nil {
			if known = append(append(known, name), t.Tags...); !t.chosen(src.Only, used) {
				continue
			}
			err = t.resolve(ctx, files[name], src)
		}
		if errs = append(errs, err); err == nil {
			s.Tasks = append(s.Tasks, t)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, pattern := range src.Only {
		if !used[pattern] {
			return nil, fmt.Errorf("no task has the name or tag %q; %s", pattern, text.Choices(pattern, slices.Compact(slices.Sorted(slices.Values(known)))))
		}
	}
	s.secrets = findSecrets(ctx, dir, s.Tasks, src.Env)
	s.secrets.paths = append(s.secrets.paths, src.Hide...)
	return s, nil
}

// files returns the suite's folder, and its task files by name: NAME.yaml and NAME/task.yaml.
func (src Source) files() (dir string, files map[string]string, err error) {
	if dir, err = filepath.Abs(src.Path); err != nil {
		return "", nil, err
	}
	found := []string{dir}
	switch info, err := os.Stat(dir); {
	case err != nil:
		return "", nil, fmt.Errorf("there is no suite at %s; name a folder of tasks, or draft one with --from-git", src.Path)
	case info.IsDir():
		if found, err = taskFiles(dir); err != nil {
			return "", nil, err
		}
	default:
		dir = filepath.Dir(dir)
	}
	files = map[string]string{}
	for _, file := range found {
		name := stem(file)
		if name == "task" {
			name = filepath.Base(filepath.Dir(file))
		}
		switch {
		case slices.Contains(src.Skip, file):
		case files[name] != "":
			return "", nil, fmt.Errorf("%s and %s are both the task %s; rename one", files[name], file, name)
		default:
			files[name] = file
		}
	}
	if len(files) == 0 {
		return "", nil, fmt.Errorf("%s has no tasks; each is a file NAME.yaml or NAME/task.yaml", src.Path)
	}
	return dir, files, nil
}

func taskFiles(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		switch ext := strings.ToLower(filepath.Ext(file)); {
		case strings.HasPrefix(entry.Name(), "."): // such as an editor's lock, or macOS's ._NAME
		case ext == ".yaml" || ext == ".yml":
			files = append(files, file)
		default:
			for _, name := range []string{"task.yaml", "task.yml"} {
				if _, err := os.Stat(filepath.Join(file, name)); err == nil {
					files = append(files, filepath.Join(file, name))
				}
			}
		}
	}
	return files, err
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

func readTask(name, file string) (*Task, error) {
	source, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	node, err := yamltree.ParseTyped(file, source)
	if err != nil {
		return nil, err
	}
	t := &Task{Name: name, Origins: map[string]string{}, file: realPath(file)}
	return t, yamltree.Decode(file, node, t)
}

// chosen reports whether any of patterns takes t, and marks those that do.
func (t *Task) chosen(patterns []string, used map[string]bool) bool {
	chosen := len(patterns) == 0
	for _, pattern := range patterns {
		if ok, _ := path.Match(pattern, t.Name); ok || pattern == t.Name || slices.Contains(t.Tags, pattern) {
			chosen, used[pattern] = true, true
		}
	}
	return chosen
}

func (t *Task) resolve(ctx context.Context, file string, src Source) (err error) {
	fault := func(key string, err error) error {
		return fmt.Errorf("%s: %s: %w", cmp.Or(t.Origins[key], file), key, err)
	}
	t.Prompt, t.Check.Timeout = strings.TrimSpace(t.Prompt), cmp.Or(t.Check.Timeout, checkTime)
	switch {
	case t.Prompt == "":
		return fault("prompt", errors.New("say what the agents are to do"))
	case strings.TrimSpace(t.Check.Command) == "":
		return fault("check", errors.New("give a command that exits 0 once the task is done"))
	case (t.Fixture == "") == (t.Commit == ""):
		return fault("fixture", errors.New("give a folder to start from, or a commit, and not both"))
	case (t.Check.Commit == "") != (len(t.Check.Paths) == 0):
		return fault("check.paths", errors.New("it goes with check.commit; give both or neither"))
	}
	for i, name := range t.Check.Paths {
		if t.Check.Paths[i] = path.Clean(strings.ReplaceAll(name, `\`, "/")); !filepath.IsLocal(t.Check.Paths[i]) || t.Check.Paths[i] == "." {
			return fault("check.paths", fmt.Errorf("%q is not a path inside the project", name))
		}
	}
	for key, folder := range map[string]*string{"fixture": &t.Fixture, "repo": &t.Repo, "check.files": &t.Check.Files, "solution.files": &t.Solution.Files} {
		if *folder, err = locate(file, *folder); err != nil {
			return fault(key, err)
		}
	}
	for _, secret := range []string{t.file, t.Check.Files, t.Solution.Files} {
		if within(secret, t.Fixture) {
			return fault("fixture", fmt.Errorf("it holds %s, which the agents must not see; give it a folder of its own", secret))
		}
	}
	for key, commit := range map[string]*string{"commit": &t.Commit, "check.commit": &t.Check.Commit, "solution.commit": &t.Solution.Commit} {
		if *commit != "" && t.history == nil {
			t.history, err = gitstore.OpenHistory(ctx, cmp.Or(t.Repo, src.Project), src.Env)
		}
		if *commit != "" && err == nil {
			*commit, err = t.history.Resolve(ctx, *commit)
		}
		if err != nil {
			return fault(key, err)
		}
	}
	return nil
}

// locate returns where a folder really is that was written in file, on any system. It leaves "" as it is.
func locate(file, folder string) (string, error) {
	if folder == "" {
		return "", nil
	}
	if folder = filepath.FromSlash(strings.ReplaceAll(folder, `\`, "/")); !filepath.IsAbs(folder) {
		folder = filepath.Join(filepath.Dir(file), folder)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder; paths start at the task's file", folder)
	}
	return realPath(folder), nil
}

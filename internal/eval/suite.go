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
	"github.com/muster/muster/internal/files/ondisk"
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
	// withheld are the suite's own files. They are left out of the copy, since a commit that is newer than the suite has them.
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

// defaultCheckTimeout is as long as verify may take by default.
const defaultCheckTimeout = 10 * time.Minute

// Suite is a folder of tasks.
type Suite struct {
	Dir string
	// Tasks are in the order of their names.
	Tasks  []*Task
	hidden hiddenPaths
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
	var namesAndTags []string
	usedPatterns := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t, err := readTask(name, files[name])
		if err != nil {
			errs = append(errs, err)
			continue
		}
		namesAndTags = append(namesAndTags, name)
		namesAndTags = append(namesAndTags, t.Tags...)
		if !t.chosen(src.Only, usedPatterns) {
			continue
		}
		if err := t.resolve(ctx, files[name], src); err != nil {
			errs = append(errs, err)
			continue
		}
		s.Tasks = append(s.Tasks, t)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, pattern := range src.Only {
		if !usedPatterns[pattern] {
			slices.Sort(namesAndTags)
			return nil, fmt.Errorf("no task has the name or tag %q; %s", pattern, text.Choices(pattern, slices.Compact(namesAndTags)))
		}
	}
	s.hidden = findHiddenPaths(ctx, dir, s.Tasks, src.Env)
	s.hidden.paths = append(s.hidden.paths, src.Hide...)
	return s, nil
}

// files returns the suite's folder, and its task files by name: NAME.yaml and NAME/task.yaml.
func (src Source) files() (dir string, files map[string]string, err error) {
	dir, err = filepath.Abs(src.Path)
	if err != nil {
		return "", nil, err
	}
	var found []string
	switch {
	case ondisk.IsDir(dir):
		found, err = taskFiles(dir)
		if err != nil {
			return "", nil, err
		}
	case ondisk.Exists(dir):
		found = []string{dir}
		dir = filepath.Dir(dir)
	default:
		return "", nil, fmt.Errorf("there is no suite at %s; name a folder of tasks, or draft one with --from-git", src.Path)
	}
	files = map[string]string{}
	for _, file := range found {
		if slices.Contains(src.Skip, file) {
			continue
		}
		name := stem(file)
		if name == "task" {
			name = filepath.Base(filepath.Dir(file))
		}
		if files[name] != "" {
			return "", nil, fmt.Errorf("%s and %s are both the task %s; rename one", files[name], file, name)
		}
		files[name] = file
	}
	if len(files) == 0 {
		return "", nil, fmt.Errorf("%s has no tasks; each is a file NAME.yaml or NAME/task.yaml", src.Path)
	}
	return dir, files, nil
}

func taskFiles(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		ext := strings.ToLower(filepath.Ext(file))
		switch {
		case strings.HasPrefix(entry.Name(), "."): // such as an editor's lock, or macOS's ._NAME
		case ext == ".yaml" || ext == ".yml":
			files = append(files, file)
		default:
			for _, name := range []string{"task.yaml", "task.yml"} {
				if ondisk.Exists(filepath.Join(file, name)) {
					files = append(files, filepath.Join(file, name))
				}
			}
		}
	}
	return files, nil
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
	t := &Task{Name: name, Origins: map[string]string{}, file: ondisk.Resolve(file)}
	return t, yamltree.Decode(file, node, t)
}

// chosen reports whether patterns is empty or selects t. It marks in used the patterns that select t.
func (t *Task) chosen(patterns []string, used map[string]bool) bool {
	chosen := len(patterns) == 0
	for _, pattern := range patterns {
		matches, _ := path.Match(pattern, t.Name) // a malformed pattern may still be a name or a tag
		if matches || pattern == t.Name || slices.Contains(t.Tags, pattern) {
			chosen = true
			used[pattern] = true
		}
	}
	return chosen
}

// resolve checks a task that was read from file, makes its folders absolute, and turns its commits into ids.
func (t *Task) resolve(ctx context.Context, file string, src Source) error {
	t.Prompt = strings.TrimSpace(t.Prompt)
	t.Check.Timeout = cmp.Or(t.Check.Timeout, defaultCheckTimeout)
	switch {
	case t.Prompt == "":
		return t.keyError(file, "prompt", errors.New("say what the agents are to do"))
	case strings.TrimSpace(t.Check.Command) == "":
		return t.keyError(file, "check", errors.New("give a command that exits 0 once the task is done"))
	case (t.Fixture == "") == (t.Commit == ""):
		return t.keyError(file, "fixture", errors.New("give a folder to start from, or a commit, and not both"))
	case (t.Check.Commit == "") != (len(t.Check.Paths) == 0):
		return t.keyError(file, "check.paths", errors.New("it goes with check.commit; give both or neither"))
	}
	for i, name := range t.Check.Paths {
		clean := path.Clean(strings.ReplaceAll(name, `\`, "/"))
		if !filepath.IsLocal(clean) || clean == "." {
			return t.keyError(file, "check.paths", fmt.Errorf("%q is not a path inside the project", name))
		}
		t.Check.Paths[i] = clean
	}
	if err := t.resolveFolders(file); err != nil {
		return err
	}
	return t.resolveCommits(ctx, file, src)
}

// keyError puts the key and its line before err. It names only the file if the key is not in it.
func (t *Task) keyError(file, key string, err error) error {
	return fmt.Errorf("%s: %s: %w", cmp.Or(t.Origins[key], file), key, err)
}

func (t *Task) resolveFolders(file string) error {
	folders := map[string]*string{
		"fixture":        &t.Fixture,
		"repo":           &t.Repo,
		"check.files":    &t.Check.Files,
		"solution.files": &t.Solution.Files,
	}
	for key, folder := range folders {
		located, err := locate(file, *folder)
		if err != nil {
			return t.keyError(file, key, err)
		}
		*folder = located
	}
	for _, private := range t.privatePaths() {
		if within(private, t.Fixture) {
			return t.keyError(file, "fixture", fmt.Errorf("it holds %s, which the agents must not see; give it a folder of its own", private))
		}
	}
	return nil
}

func (t *Task) resolveCommits(ctx context.Context, file string, src Source) error {
	commits := map[string]*string{
		"commit":          &t.Commit,
		"check.commit":    &t.Check.Commit,
		"solution.commit": &t.Solution.Commit,
	}
	for key, commit := range commits {
		if *commit == "" {
			continue
		}
		if t.history == nil {
			history, err := gitstore.OpenHistory(ctx, cmp.Or(t.Repo, src.Project), src.Env)
			if err != nil {
				return t.keyError(file, key, err)
			}
			t.history = history
		}
		id, err := t.history.Resolve(ctx, *commit)
		if err != nil {
			return t.keyError(file, key, err)
		}
		*commit = id
	}
	return nil
}

// locate returns the real path of a folder that file names, with either kind of slash. It leaves "" as it is.
func locate(file, folder string) (string, error) {
	if folder == "" {
		return "", nil
	}
	folder = filepath.FromSlash(strings.ReplaceAll(folder, `\`, "/"))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(filepath.Dir(file), folder)
	}
	if !ondisk.IsDir(folder) {
		return "", fmt.Errorf("%s is not a folder; paths start at the task's file", folder)
	}
	return ondisk.Resolve(folder), nil
}

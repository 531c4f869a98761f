// Package campaign applies one batch to many repositories. It reads the campaign's file, keeps its record and
// its clones, and asks the forges about its pull requests. The batches themselves are the batch command's.
package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

// DirVariable tells commands the folder of the campaign's file.
const DirVariable = "MUSTER_CAMPAIGN_DIR"

var (
	splitForm = text.Regexp(`^(|owners|dir|[1-9]\d*)$`)
	groupForm = text.Regexp(`^(|dir|[1-9]\d*)$`)
	// badBranch matches what git refuses in the name of a branch.
	badBranch = text.Regexp(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|@\{|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$`)
)

// Flags are the keys that stand for the batch command's flags of the same names.
type Flags struct {
	Files       []string `yaml:"files"`
	Grep        string   `yaml:"grep"`
	Items       string   `yaml:"items"`
	Group       string   `yaml:"group"`
	Exec        string   `yaml:"exec"`
	Check       string   `yaml:"check"`
	Scope       []string `yaml:"scope"`
	Verify      string   `yaml:"verify"`
	Model       string   `yaml:"model"`
	BaseURL     string   `yaml:"base_url"`
	Agent       string   `yaml:"agent"`
	Skill       []string `yaml:"skill"`
	Review      *bool    `yaml:"review"`
	Parallel    int      `yaml:"parallel" min:"1"`
	MaxFailures int      `yaml:"max_failures" min:"0"`
	Branch      string   `yaml:"branch"`
	Split       string   `yaml:"split"`
	Message     string   `yaml:"message"`
}

// PullFlags are the [Flags] that only pull requests need.
type PullFlags struct {
	Base     string `yaml:"base"`
	Title    string `yaml:"title"`
	Forge    string `yaml:"forge" enum:"github|gitlab|gitea|forgejo"`
	ForgeURL string `yaml:"forge_url"`
}

// Batch is what a campaign does in a repository.
type Batch struct {
	Prompt string `yaml:"prompt"`
	Flags
	PullFlags
	// Setup is the setting workspace.setup.
	Setup string `yaml:"setup"`
	// PR is true unless the file says otherwise. Without it, the branches stay in the clone.
	PR bool `yaml:"pr"`
}

// File is a campaign as its user wrote it.
type File struct {
	// Name tells campaigns apart, wherever their files lie. It defaults to the branch.
	Name string `yaml:"name"`
	// Repositories have the file's Batch, with their own keys laid over it.
	Repositories []Repository `yaml:"repositories"`
	Batch
	// MaxCost and MaxTokens hold for all repositories and all runs together, and Timeout for one run. 0 is no limit.
	MaxCost   float64       `yaml:"max_cost" min:"0"`
	MaxTokens int           `yaml:"max_tokens" min:"0"`
	Timeout   time.Duration `yaml:"timeout"`
	// Path is absolute.
	Path string `yaml:"-"`
}

// Load reads a campaign's file. Its errors give the file, the line and the fix.
func Load(path string, env configs.Env) (*File, error) {
	source, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("read the campaign: %w", err)
	}
	return parse(path, source, env)
}

func parse(path, source string, env configs.Env) (*File, error) {
	root, err := yamltree.ParseTyped(path, source)
	if err != nil {
		return nil, err
	}
	f := &File{Batch: Batch{PR: true}}
	f.Path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := yamltree.Decode(path, root, f); err != nil {
		return nil, err
	}
	f.Name = cmp.Or(f.Name, f.Branch)
	if len(f.Repositories) == 0 {
		return nil, &yamltree.Error{File: path, Line: lineOf("repositories", root), Message: "there are no repositories; list their URLs or paths under repositories:"}
	}
	if f.Branch == "" {
		return nil, &yamltree.Error{File: path, Line: lineOf("branch", root), Message: "the campaign has no branch; add a line such as branch: drop-ioutil"}
	}

	lines := map[string]int{}
	for i, entry := range root.Get("repositories").Items {
		r := Repository{Batch: f.Batch}
		if r.Review != nil { // decoding writes through a pointer
			r.Review = new(*r.Review)
		}
		if err := yamltree.Decode(path, entry, &r); err != nil {
			return nil, err
		}
		key, err := r.check()
		if err != nil {
			return nil, &yamltree.Error{File: path, Line: lineOf(key, entry, root), Message: err.Error()}
		}
		r.locate(f.Dir(), env)
		if first, listed := lines[r.Key()]; listed {
			return nil, &yamltree.Error{File: path, Line: entry.Line, Message: fmt.Sprintf("%s is listed on line %d too; remove one, or give it another branch", r.Name, first)}
		}
		lines[r.Key()] = entry.Line
		f.Repositories[i] = r
	}
	return f, nil
}

// lineOf returns the line of key in the first of the maps that has it, or else the line of the first map.
func lineOf(key string, maps ...*yamltree.Node) int {
	for _, node := range maps {
		if value := node.Get(key); value != nil {
			return value.Line
		}
	}
	return max(maps[0].Line, 1)
}

// check finds, before anything is cloned, what the batch would refuse in any repository. key is the one at fault.
func (r Repository) check() (key string, err error) {
	if err := checkURL(r.URL); err != nil {
		return "url", err
	}
	if strings.Contains(r.ForgeURL, "@") {
		return "forge_url", errLogin
	}
	if _, err := items.CompileGrep(r.Grep); err != nil {
		return "grep", err
	}
	switch {
	case strings.TrimSpace(r.Prompt+r.Exec) == "":
		return "prompt", errors.New("there is nothing to do; give a prompt, a codemod in exec, or both")
	case len(r.Files) == 0 && r.Grep == "" && r.Items == "":
		return "grep", errors.New("say what to work on, with grep, files or items")
	case r.Items == "-":
		return "items", errors.New("items must name a file, since each repository reads it anew")
	case r.Branch == "" || badBranch().MatchString(r.Branch):
		return "branch", fmt.Errorf("git does not take %q as a branch; use letters, digits, - and /", r.Branch)
	case r.Branch == r.Base:
		return "branch", fmt.Errorf("%s is both the base and the branch for the change; give branch a new name", r.Branch)
	case !splitForm().MatchString(r.Split):
		return "split", fmt.Errorf("split must be owners, dir or a number, not %q", r.Split)
	case !groupForm().MatchString(r.Group):
		return "group", fmt.Errorf("group must be dir or a number of files, not %q", r.Group)
	}
	return "", nil
}

// Dir is the folder of the file.
func (f *File) Dir() string { return filepath.Dir(f.Path) }

// Select returns the repositories that names stand for, in the file's order. Without names, that is all.
// A name is a repository's URL or path, or its last parts, such as org/api.
func (f *File) Select(names []string) ([]Repository, error) {
	if len(names) == 0 {
		return f.Repositories, nil
	}
	chosen := map[string]bool{}
	for _, name := range names {
		var all, found []string
		for _, r := range f.Repositories {
			all = append(all, r.Name)
			if r.goesBy(name) && !slices.Contains(found, r.Name) {
				found = append(found, r.Name)
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the campaign has no repository %q; %s", name, text.Choices(name, all))
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("%q fits %s; give more of the name", name, text.List(found))
		}
		chosen[found[0]] = true
	}
	return slices.DeleteFunc(slices.Clone(f.Repositories), func(r Repository) bool { return !chosen[r.Name] }), nil
}

// Args returns the flags that a [Flags] or a [PullFlags] stands for.
func Args(flags any) (args []string) {
	for _, setting := range yamltree.Flatten(flags) {
		values, isList := setting.Value.([]string)
		if !isList {
			values = []string{fmt.Sprint(setting.Value)}
		}
		for _, value := range values {
			args = append(args, "--"+strings.ReplaceAll(setting.Key, "_", "-")+"="+value)
		}
	}
	return args
}

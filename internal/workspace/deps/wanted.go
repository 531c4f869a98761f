package deps

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/files/walk"
)

// anyFile stands for any file in a folder, since walk.Ignored judges only files.
const anyFile = "/any"

// wanted returns what to copy: the matches that exist and hold no file of the
// checkout's. No name lies below another.
func (s *slot) wanted(ctx context.Context) ([]string, error) {
	matches, err := s.matches(ctx)
	if err != nil {
		return nil, err
	}
	matches = slices.DeleteFunc(matches, func(name string) bool { return !s.ignored(name) && !s.uncovered(name) })
	versioned, err := s.versioned.below(ctx, matches)
	if err != nil {
		return nil, err
	}
	matches = append(matches, slices.DeleteFunc(slices.Clone(s.Unignored), s.isPrivate)...)
	slices.Sort(matches)
	matches = slices.Compact(matches)
	var changed []string
	if len(matches) > 0 && s.Changed != nil {
		changed, err = s.Changed(ctx)
		if err != nil {
			return nil, err
		}
	}
	var names []string
	for _, name := range matches {
		if slices.ContainsFunc(matches, func(outer string) bool { return strings.HasPrefix(name, outer+"/") }) {
			continue
		}
		own := changed
		if !slices.Contains(s.Unignored, name) { // git would list all of such a folder
			own = slices.Concat(versioned, changed)
		}
		names = append(names, s.unversionedParts(name, own)...)
	}
	return names, nil
}

// uncovered reports whether the user's tree ignores name, so that the checkout needs it whatever a change has done to the rules.
func (s *slot) uncovered(name string) bool {
	if ondisk.Exists(join(s.Top, name)) && !s.isCopied(name) {
		return false
	}
	if ondisk.IsDir(join(s.spec.Top, name)) {
		name += anyFile
	}
	return ignoredIn(s.spec.Top, name)
}

// ignoredIn reports whether the rules of the tree at top ignore the named file.
func ignoredIn(top, name string) bool {
	root, err := os.OpenRoot(top)
	if err != nil {
		return false
	}
	defer root.Close()
	ignored, _ := walk.Ignored(root, name)
	return ignored
}

func (s *slot) isCopied(name string) bool {
	_, copied := s.stamp.Copies[name]
	return copied
}

// unversionedParts returns name, or if some versioned files lie below it, as data/.gitkeep
// does, the largest parts of it that hold none.
func (s *slot) unversionedParts(name string, versioned []string) []string {
	if slices.Contains(versioned, name) {
		return nil
	}
	if !slices.ContainsFunc(versioned, func(file string) bool { return strings.HasPrefix(file, name+"/") }) {
		if !s.canCopy(name) {
			return nil
		}
		return []string{name}
	}
	var parts []string
	entries, _ := os.ReadDir(join(s.spec.Top, name))
	for _, entry := range entries {
		part := name + "/" + entry.Name()
		if !isGit(entry.Name()) && s.ignored(part) {
			parts = append(parts, s.unversionedParts(part, versioned)...)
		}
	}
	return parts
}

// canCopy reports whether name is a file or folder of the user's that has a place in the slot.
func (s *slot) canCopy(name string) bool {
	from := join(s.spec.Top, name)
	// A package that a worker deleted needs no dependencies.
	orphan := kindOf(from) != "" && !ondisk.IsDir(filepath.Dir(join(s.Top, name)))
	return copyable(from) && !orphan && reachable(s.Top, name)
}

// ignored reports whether the checkout would ignore name if it were as the user has it.
func (s *slot) ignored(name string) bool {
	// A rule for a folder does not cover a file or link that the checkout has in its place.
	info, err := os.Lstat(join(s.Top, name))
	fileInSlot := err == nil && !info.IsDir()
	if fileInSlot || !ondisk.IsDir(join(s.spec.Top, name)) {
		return ignoredIn(s.Top, name)
	}
	if ignoredIn(s.Top, name+anyFile) {
		return true
	}
	// A virtual environment may bring its own rule.
	rules, _ := textfile.Read(join(s.spec.Top, name+"/.gitignore"))
	return slices.Contains(strings.Fields(rules), "*") && !strings.Contains(rules, "!")
}

// reachable reports whether only real folders, or none yet, lead to name in the
// checkout at top. Through a link, a write could end up in the user's tree.
func reachable(top, name string) bool {
	if name == "." || !filepath.IsLocal(filepath.FromSlash(name)) || slices.ContainsFunc(strings.Split(name, "/"), isGit) {
		return false
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		info, err := os.Lstat(join(top, dir))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// versioned knows which files reach a checkout although a rule seems to ignore
// them: those added by force, and those that a later rule takes back.
type versioned struct {
	project string
	mu      sync.Mutex
	// asked are the names that have been looked up, and files what was found at or below them.
	asked, files []string
}

// below returns the versioned files at or below names, together with those of earlier calls.
func (v *versioned) below(ctx context.Context, names []string) ([]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(v.asked, name) })
	if len(unknown) == 0 {
		return v.files, nil
	}
	files := v.list(ctx, unknown)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	v.asked = append(v.asked, unknown...)
	v.files = slices.Concat(v.files, files)
	return v.files, nil
}

// list asks the user's repository, since a worker can rewrite a slot's git
// configuration. Without a repository, only the ignore rules count.
func (v *versioned) list(ctx context.Context, names []string) []string {
	args := []string{"--literal-pathspecs", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}
	git := exec.CommandContext(ctx, "git", append(args, names...)...)
	git.Dir = v.project
	if out, err := git.Output(); err == nil {
		// A nested repository is listed with a slash at its end.
		return strings.Split(strings.ReplaceAll(string(out), "/\x00", "\x00"), "\x00")
	}
	root, err := os.OpenRoot(v.project)
	if err != nil {
		return nil
	}
	defer root.Close()
	var all []string
	for _, name := range names {
		if kindOf(join(v.project, name)) != "" {
			continue
		}
		// Files lists either no ignored files or only such.
		if files, _ := walk.Files(ctx, root, name); len(files) > 0 {
			if ignored, _ := walk.Ignored(root, files[0]); !ignored {
				all = append(all, files...)
			}
		}
	}
	return all
}

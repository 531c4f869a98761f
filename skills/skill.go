// Package skills finds skill files, lists them for a system prompt, and loads them on demand.
//
// A skill is a folder with a SKILL.md, or a flat name.md: front matter with a name and a
// description, then instructions. An agent always sees the first two, gets the instructions when
// it needs them, and the folder's other files only if it opens them. Loading runs nothing.
//
// A [Library] watches folders, a [Set] is what they held at one moment, and [Active] is what one
// conversation has loaded.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/frontmatter"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/textfile"
)

// builtinSource is the [Skill.Source] of a skill that comes with muster.
const builtinSource = "builtin"

// maxResources bounds the files that a prompt lists, and the folders searched for them.
const maxResources = 100

// Skill is what is known of a skill before its instructions are read.
// Its slices are shared with the [Set] and must not be changed.
type Skill struct {
	Name, Description string
	// Path is the absolute path of its file, with links resolved.
	Path string
	// Source is Path, or "builtin".
	Source string
	// Triggers are the words and phrases that [Set.Match] looks for.
	Triggers []string
	// RequiredTools have muster's names; an unknown one stays as written.
	RequiredTools []string
	// Priority orders skills that are active together, highest first.
	Priority int
	// Manual says that only the user may load it (disable-model-invocation). A Set keeps it out
	// of its catalog, matches and searches; callers of [Set.Get] must check for themselves.
	Manual bool

	dir string
	// phrases are the triggers, folded.
	phrases []string
}

// byPriority is the fixed order of skills that apply together.
func byPriority(a, b Skill) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
}

// IsBuiltin reports whether the skill comes with muster.
func (s Skill) IsBuiltin() bool { return s.Source == builtinSource }

// Dir returns the skill's folder, or "" for a flat file.
func (s Skill) Dir() string { return s.dir }

// body reads the instructions as they are now, and fills in args.
func (s Skill) body(args string) (string, error) {
	source, err := textfile.Read(s.Path)
	if err != nil {
		return "", fmt.Errorf("load skill %s: %w", s.Name, err)
	}
	doc, err := parseFront(source)
	if err != nil && !errors.Is(err, frontmatter.ErrNone) {
		return "", fmt.Errorf("load skill %s: %s: %w", s.Name, s.Path, err)
	}
	return expand(doc, strings.TrimSpace(args), cmp.Or(s.dir, filepath.Dir(s.Path))), nil
}

// TakesArguments reports whether the instructions have a place for arguments.
func (s Skill) TakesArguments() bool {
	const probe = "\x00"
	plain, _ := s.body("")
	filled, _ := s.body(probe)
	return !strings.HasPrefix(filled, plain+"\n") && filled != plain
}

// Prompt returns the instructions as they are now, with args filled in, and the folder and its
// resources, inside a <skill-loaded> element.
//
// $ARGUMENTS is all of args, and $ARGUMENTS[0] its first word, with shell quoting. $0, and $name
// for a name in the arguments field, count only if the skill declares arguments or argument-hint.
// A backslash before one keeps it as text. If the body uses none, args is appended.
// ${CLAUDE_SKILL_DIR} is the skill's folder, and ${CLAUDE_PROJECT_DIR} is ".".
func (s Skill) Prompt(args string) (string, error) {
	body, err := s.body(args)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	b.WriteString(body)
	if files, more := s.resources(); len(files) > 0 {
		fmt.Fprintf(&b, "\n\nThis skill's files are in %s; open one only when you need it:\n- %s", s.dir, strings.Join(files, "\n- "))
		if more {
			b.WriteString("\nList the folder to see the rest.")
		}
	}
	inner := strings.ReplaceAll(b.String(), "</skill-loaded", "&lt;/skill-loaded")
	return fmt.Sprintf("<skill-loaded name=\"%s\">\n%s\n</skill-loaded>", html.EscapeString(s.Name), inner), nil
}

// Resources lists the other files in [Skill.Dir] as sorted, relative slash paths. It leaves out
// hidden files and links that lead outside, and keeps the 100 nearest to the top.
func (s Skill) Resources() []string {
	files, _ := s.resources()
	return files
}

// resources is [Skill.Resources], and also reports whether a limit left some out.
func (s Skill) resources() (files []string, more bool) {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, false
	}
	defer root.Close()
	folders := []string{"."}
	for i := 0; i < len(folders) && !more; i++ {
		entries, _ := fs.ReadDir(root.FS(), folders[i]) // what cannot be listed cannot be offered
		for _, entry := range entries {
			name := path.Join(folders[i], entry.Name())
			if strings.HasPrefix(entry.Name(), ".") || isClutter(entry.Name()) || isSkillFile(name) {
				continue
			}
			if entry.IsDir() {
				folders = append(folders, name)
			} else if info, err := root.Stat(name); err == nil && info.Mode().IsRegular() {
				files = append(files, name)
			}
			if len(files) > maxResources {
				more = true
				break
			}
		}
		more = more || i == maxResources
	}
	files = files[:min(len(files), maxResources)]
	slices.Sort(files)
	return files, more
}

// Resource reads a text file below [Skill.Dir]. No path or link leads out of that folder.
func (s Skill) Resource(rel string) (string, error) {
	if s.dir == "" {
		return "", fmt.Errorf("skill %s is a single file and has no resources", s.Name)
	}
	if target := ondisk.Resolve(filepath.Join(s.dir, strings.TrimPrefix(rel, s.dir))); private.New(nil).Has(filepath.Base(target), false) {
		return "", fmt.Errorf("%s of skill %s is private", rel, s.Name)
	}
	content, err := readBelow(s.dir, strings.TrimPrefix(filepath.FromSlash(rel), s.dir+string(filepath.Separator)))
	if err != nil {
		return "", fmt.Errorf("read a resource of skill %s: %w", s.Name, err)
	}
	return content, nil
}

func readBelow(dir, name string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	// Opening a pipe would block.
	info, err := root.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	f, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	return textfile.ReadFrom(name, f)
}

// Missing returns the required tools that are not among tools.
func (s Skill) Missing(tools []string) []string {
	var missing []string
	for _, need := range s.RequiredTools {
		if !slices.ContainsFunc(tools, func(have string) bool { return covers(have, need) }) {
			missing = append(missing, need)
		}
	}
	return missing
}

// covers reports whether the tool have meets the requirement need. bash covers bash(git *), and
// not the reverse; any tool of an MCP server meets mcp__server__*.
func covers(have, need string) bool {
	if strings.EqualFold(have, need) || strings.HasPrefix(need, have+"(") {
		return true
	}
	havePrefix, haveIsPattern := strings.CutSuffix(strings.TrimSuffix(have, ")"), "*")
	// The space lets bash(git *) cover bash(git).
	if haveIsPattern && strings.HasPrefix(strings.TrimSuffix(need, ")")+" ", havePrefix) {
		return true
	}
	needPrefix, needIsPattern := strings.CutSuffix(need, "*")
	return needIsPattern && strings.HasPrefix(have, needPrefix)
}

package gitstore

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

// project is a kind of project, and a worker's edits to it.
type project struct {
	make     func(t *testing.T) string
	edits    files
	oneLine  bool   // each edit replaces one line
	dirty    bool   // a branch comes with a note
	noBranch string // the error of Branch
	stored   files  // what the branch holds, where that is not the edit itself
}

func basic(t *testing.T) string {
	return fixture.Repo(t, files{"a": lines, "in/b": lines, "out/c": "c\n"})
}

// after returns a maker of the basic repository in which commands, split at spaces, have run.
func after(commands ...string) func(*testing.T) string {
	return func(t *testing.T) string { return run(t, basic(t), commands...) }
}

func run(t *testing.T, dir string, commands ...string) string {
	t.Helper()
	for _, command := range commands {
		fixture.Git(t, dir, strings.Fields(command)...)
	}
	return dir
}

func clone(flags string, commands ...string) func(*testing.T) string {
	return func(t *testing.T) string {
		origin := run(t, basic(t), "commit --allow-empty -m Second", "config uploadpack.allowFilter true")
		return run(t, run(t, fixture.Dir(t, nil), "clone -q "+flags+" file://"+origin+" ."), commands...)
	}
}

// converted returns a maker of a repository whose file a has been through git and back.
func converted(content files, setup ...string) func(*testing.T) string {
	return func(t *testing.T) string {
		dir := run(t, fixture.Dir(t, nil), "init -q -b main")
		edit(t, dir, content)
		run(t, run(t, dir, setup...), "add -A", "commit -m Start")
		edit(t, dir, files{"a": gone})
		return run(t, dir, "checkout -- a")
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func withSubmodule(t *testing.T) string {
	inner := fixture.Repo(t, files{"s": lines})
	return run(t, basic(t), "-c protocol.file.allow=always submodule add "+inner+" sub", "commit -m Submodule")
}

var oneEdit = files{"a": edited("5")}

var layouts = map[string]project{
	"ordinary": {make: basic, edits: files{
		"a": executable + lines, "in/b": gone, "moved": lines, "out": gone, "bin": "\x00\x01", "ln": link + "a", "empty": "",
	}},
	"files and folders trade places": {make: basic, edits: files{"a": gone, "a/x": "x\n", "out": link + "in"}},
	"odd names": {make: basic, edits: files{
		"new\nline": "1\n", `"q" 'q'`: "2\n", "-rf": "3\n", "[a]*?": "4\n", ":(top)x": "5\n", "tab\t ": "6\n", `back\slash`: "7\n", "é": "8\n",
	}},
	"not UTF-8": {edits: files{"\xff\xfe": edited("5")}, make: func(t *testing.T) string {
		if os.WriteFile(filepath.Join(t.TempDir(), "\xff"), nil, 0o600) != nil {
			t.Skip("the file system refuses such names")
		}
		return fixture.Repo(t, files{"\xff\xfe": lines})
	}},
	"plain": {edits: oneEdit, noBranch: "not a git repository", make: func(t *testing.T) string {
		return fixture.Dir(t, files{"a": lines})
	}},
	"no commits": {edits: oneEdit, dirty: true, make: func(t *testing.T) string {
		return run(t, fixture.Dir(t, files{"a": lines, "b": "b\n"}), "init -q")
	}},
	"subfolder": {edits: oneEdit, make: func(t *testing.T) string { return filepath.Join(basic(t), "in") }},
	"linked worktree": {edits: oneEdit, make: func(t *testing.T) string {
		dir := fixture.Dir(t, nil)
		run(t, basic(t), "worktree add -b side "+dir)
		return dir
	}},
	"detached":     {edits: oneEdit, make: after("checkout --detach")},
	"shallow":      {edits: oneEdit, make: clone("--depth=1")},
	"sparse index": {edits: oneEdit, make: after("sparse-checkout init --cone --sparse-index", "sparse-checkout set in")},
	"staged in a sparse index": {edits: oneEdit, dirty: true, make: func(t *testing.T) string {
		return filepath.Join(run(t, basic(t), "sparse-checkout init --cone --sparse-index", "sparse-checkout set in", "mv in/b in/staged"), "in")
	}},
	"partial": {edits: oneEdit, make: clone("--filter=blob:none --sparse")},
	"split index": {edits: oneEdit, make: after("config core.splitIndex true", "config core.untrackedCache true",
		"update-index --split-index --untracked-cache")},
	"diff settings": {edits: oneEdit, make: after("config diff.noprefix true", "config color.ui always", "config diff.context 0")},
	"sha256": {edits: files{"a": edited("5"), "b": gone}, make: func(t *testing.T) string {
		return run(t, fixture.Dir(t, files{"a": lines, "b": "b\n"}), "init -q --object-format=sha256", "add -A", "commit -m Start")
	}},
	"force-added":      {edits: oneEdit, make: converted(files{"a": lines, ".gitignore": "a\n"}, "add -f a")},
	"assume-unchanged": {edits: oneEdit, make: after("update-index --assume-unchanged a", "update-index --skip-worktree out/c")},
	"skip-worktree and autocrlf": {
		edits: files{"a": crlf(edited("5"))}, oneLine: true, stored: oneEdit,
		make: func(t *testing.T) string {
			return run(t, converted(files{"a": lines}, "config core.autocrlf true")(t), "update-index --skip-worktree a")
		},
	},
	"merge in progress": {edits: oneEdit, make: func(t *testing.T) string {
		dir := run(t, basic(t), "checkout -b side", "mv out/c theirs", "commit -m Theirs", "checkout main", "mv out/c ours", "commit -m Ours")
		return run(t, dir, "merge --no-commit -s ours side", "read-tree -m main~ main side")
	}},
	"beside a submodule": {edits: oneEdit, make: withSubmodule},
	"inside a submodule": {edits: files{"sub/s": edited("5"), "sub/new": "n\n"}, noBranch: "submodule", make: withSubmodule},
	"autocrlf": {
		make:  converted(files{"a": lines, "b": crlf(lines)}, "config core.autocrlf true"),
		edits: files{"a": crlf(edited("5"))}, oneLine: true, stored: oneEdit,
	},
	"eol": {
		make:  converted(files{"a": lines, ".gitattributes": "a eol=crlf\n"}),
		edits: files{"a": crlf(edited("5"))}, oneLine: true, stored: oneEdit,
	},
	"CRLF under text=auto": {edits: files{"a": crlf(edited("5"))}, oneLine: true, make: func(t *testing.T) string {
		dir := fixture.Repo(t, files{"a": crlf(lines)})
		edit(t, dir, files{".gitattributes": "* text=auto\n"})
		return run(t, dir, "add .gitattributes", "commit -m Attributes")
	}},
	"encoding": {
		make:  converted(files{"a": utf16(lines), ".gitattributes": "a working-tree-encoding=UTF-16LE\n"}),
		edits: files{"a": utf16(edited("5"))}, stored: oneEdit,
	},
	"ident": {
		make:  converted(files{"a": "$Id$\n1\n", ".gitattributes": "a ident\n"}),
		edits: files{"a": "no id\n1\n"}, oneLine: true,
	},
	"filter in the project": {
		make: converted(files{"a": "abc\n", "rot": executable + "#!/bin/sh\ntr a-z n-za-m\n", ".gitattributes": "a filter=rot\n"},
			"config filter.rot.clean ./rot", "config filter.rot.smudge ./rot"),
		edits: files{"a": "abd\n"}, oneLine: true, stored: files{"a": "noq\n"},
	},
	"lfs": {
		edits: files{"a": "new\n"}, oneLine: true,
		stored: files{"a": "version https://git-lfs.github.com/spec/v1\n" +
			"oid sha256:7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c\nsize 4\n"},
		make: func(t *testing.T) string {
			if _, err := exec.LookPath("git-lfs"); err != nil {
				t.Skip("git-lfs is not installed")
			}
			return converted(files{"a": "old\n", ".gitattributes": "a filter=lfs -text\n"}, "lfs install --local --skip-repo")(t)
		},
	},
}

// TestProjects takes a change through every way of delivery in every kind of project.
func TestProjects(t *testing.T) {
	for name, p := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := p.make(t)
			gitDir := t.TempDir()
			if name != "plain" {
				gitDir = fixture.Git(t, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
			}
			untouched := fingerprint(t, gitDir)
			r := newRig(t, dir)
			before := onDisk(t, r.Top())
			equal(t, r.start.LeftOut, nil)
			equal(t, r.files(r.start.Commit), before)
			equal(t, fixture.Git(t, r.work, "status", "--porcelain"), "")
			fixture.Git(t, r.work, "log")
			equal(t, r.collect(r.start.Commit), Collected{Commit: r.start.Commit})

			tip := r.change(r.start.Commit, p.edits)
			want := onDisk(t, r.work)
			changes, err := r.Changes(t.Context(), r.start.Commit, tip)
			check(t, err)
			if p.oneLine && (len(changes) != 1 || changes[0].Added != 1 || changes[0].Removed != 1) {
				t.Errorf("a one-line edit became %+v", changes)
			}
			applied := r.apply(r.start.Commit, tip)
			equal(t, applied.Conflicts, nil)
			equal(t, onDisk(t, r.Top()), want)
			r.apply(applied.After, applied.Before)
			equal(t, onDisk(t, r.Top()), before)
			var patch strings.Builder
			check(t, r.Patch(t.Context(), &patch, r.start.Commit, tip))
			check(t, r.Prune(t.Context(), nil))
			equal(t, fingerprint(t, gitDir), untouched)

			p.checkBranch(t, r, tip)
			equal(t, onDisk(t, r.Top()), before)
			fixture.Git(t, r.Top(), "apply", filepath.Join(fixture.Dir(t, files{"patch": patch.String()}), "patch"))
			equal(t, onDisk(t, r.Top()), want)
		})
	}
}

func (p project) checkBranch(t *testing.T, r *rig, tip string) {
	note, err := r.branch("work", tip)
	if p.noBranch != "" {
		fails(t, err, p.noBranch)
		return
	}
	check(t, err)
	if (note != "") != p.dirty {
		t.Errorf("note: %q", note)
	}
	fixture.Git(t, r.Top(), "fsck", "--connectivity-only")
	want := maps.Clone(p.edits)
	maps.Copy(want, p.stored)
	for path, content := range want {
		if content != gone {
			content = strings.TrimPrefix(strings.TrimPrefix(content, link), executable)
			equal(t, fixture.Git(t, r.Top(), "cat-file", "blob", "work:"+path), strings.TrimSuffix(content, "\n"))
		}
	}
	changed := fields(fixture.Git(t, r.Top(), "diff-tree", "-r", "-z", "--name-only", "work~", "work"))
	equal(t, slices.DeleteFunc(changed, setOf(slices.Collect(maps.Keys(want))).covers), nil)
	if pointer := p.stored["a"]; strings.Contains(pointer, "git-lfs") {
		equal(t, fixture.Git(t, r.Top(), "cat-file", "--filters", "work:a"), "new")
	}
}

//go:build unix

package tools

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// eachTool calls every file tool on one path.
func (a *agent) eachTool(name, fault string) {
	a.Helper()
	a.says("read", args{"path": name}, fault)
	a.says("glob", args{"path": name, "pattern": "*"}, fault)
	a.says("grep", args{"path": name, "pattern": "x"}, fault)
	a.says("write", args{"path": name, "content": "y"}, fault)
	a.says("edit", change(name, "x", "y"), fault)
}

func TestToolsStayInTheProject(t *testing.T) {
	a, outside := newAgent(t, nil), t.TempDir()
	a.create(outside, files{"f": "x"})
	up := filepath.Join("..", filepath.Base(outside))
	for link, target := range map[string]string{"abs": outside, "rel": up, "dangling": up + "/new", "loop": "loop"} {
		a.must(os.Symlink(target, a.path(link)))
	}
	for _, name := range []string{outside + "/f", up + "/f", a.root + "/" + up, "abs/f", "rel/f", "rel/new/f", "dangling"} {
		a.eachTool(name, faultOutside)
	}
	a.eachTool("loop", faultIO)
	a.eachTool("a\x00b", faultArguments)
	a.says("glob", args{"pattern": outside + "/*"}, faultOutside)
	a.says("glob", args{"pattern": "rel/*"}, faultOutside)
	a.says("grep", args{"pattern": "x"}, "", "No matches")
	a.holds(up+"/f", "x")
}

func TestLocate(t *testing.T) {
	a, project := newAgent(t, files{"gen/f": "x"}), t.TempDir()
	for link, target := range map[string]string{"rel": "gen", "abs": project + "/gen", "dangling": "gen/new", "out": "..", "loop": "loop"} {
		a.must(os.Symlink(target, a.path(link)))
	}
	for name, want := range map[string][2]string{
		"./x/../rel/f":     {"rel/f", "gen/f"},
		a.path("abs/a/b"):  {"abs/a/b", "gen/a/b"},
		project + "/gen/f": {"gen/f", "gen/f"},
		"dangling":         {"dangling", "gen/new"},
		"out/f":            {"out/f", "out/f"},
		"loop":             {"loop", "loop"},
		"../f":             {"../f", "../f"},
		"/other//f":        {"/other/f", "/other/f"},
	} {
		if given, followed := Locate(a.root, project, name); [2]string{given, followed} != want {
			t.Errorf("%s: got %s and %s, want %s", name, given, followed, want)
		}
	}
}

func TestFIFONeverBlocks(t *testing.T) {
	a := newAgent(t, files{"f": "x"})
	a.must(syscall.Mkfifo(a.path("pipe"), 0o644))
	a.must(os.Symlink("pipe", a.path("link")))
	a.eachTool("pipe", faultNotFile)
	a.eachTool("link", faultNotFile)
	a.eachTool("pipe/f", faultNotFound)
	a.gives("grep", args{"pattern": "x"}, "f:1:x")
}

func TestGitIsNeverWritten(t *testing.T) {
	a := newAgent(t, files{".git/config": "x"})
	a.must(os.Symlink(".git", a.path("dir")))
	a.must(os.Symlink(a.path(".git/config"), a.path("file")))
	for _, name := range []string{".git/config", ".GIT/new", "sub/.git", "a/../.git/x", ".git./x", "GIT~1/x", ".g\u200cit/x", "dir/hooks/x", "file"} {
		a.says("write", args{"path": name, "content": "y"}, faultProtected)
		a.says("edit", change(name, "x", "y"), faultProtected)
	}
	a.holds(".git/config", "x")
	a.says("write", args{"path": ".github/.gitignore", "content": "y"}, "")

	a = newAgent(t, files{"store/config": "x"})
	a.must(os.Symlink("store", a.path(".git")))
	a.says("write", args{"path": "store/config", "content": "y"}, faultProtected)
}

func TestProjectPathsAndReadOnlyPlaces(t *testing.T) {
	a, project, home := newAgent(t, files{"a": "slot", "skills/tracked": "slot"}), t.TempDir(), t.TempDir()
	a.create(project, files{"a": "user", "private": "user", "skills/tracked": "user", "skills/ignored": "user"})
	a.create(home, files{"skills/s/SKILL.md": "skill", "index": "index", "other": "no"})
	a.config.Project = project
	a.config.ReadOnly = func() []string {
		return []string{project + "/skills", home + "/skills", home + "/index", home + "/later"}
	}
	for name, want := range map[string]string{
		"a": "slot", a.path("a"): "slot", project + "/a": "slot", project + "/skills/tracked": "slot",
		project + "/skills/ignored": "user", "skills/ignored": "user", home + "/skills/s/SKILL.md": "skill", home + "/index": "index",
	} {
		a.gives("read", args{"path": name}, "1\t"+want)
	}
	for name, fault := range map[string]string{
		project + "/private": faultNotFound, home + "/later/x": faultNotFound, home + "/skills/x": faultNotFound,
		home + "/other": faultOutside, home + "/index/../other": faultOutside, home: faultOutside,
	} {
		a.says("read", args{"path": name}, fault)
	}
	a.gives("glob", args{"pattern": home + "/skills/**/*.md"}, home+"/skills/s/SKILL.md")
	a.gives("grep", args{"pattern": ".", "path": home + "/index"}, home+"/index:1:index")
	a.says("write", args{"path": home + "/index", "content": ""}, faultProtected)
	a.gives("write", args{"path": project + "/new", "content": "x"}, "Created new (1 line).")
	a.holds("new", "x")
}

func TestMissingFileSuggestsOthers(t *testing.T) {
	a := newAgent(t, files{"cmd/main.go": "", "pkg/server.go": "", "README.md": ""})
	for name, want := range map[string]string{
		"main.go": "mean cmd/main.go?", "pkg/sevrer.go": "mean pkg/server.go?", "readme.md": "mean README.md?",
		"src/servers.go": "mean pkg/server.go?", "pgk": "mean pkg?", "unrelated.txt": "Use glob",
	} {
		a.says("read", args{"path": name}, faultNotFound, want)
	}
}

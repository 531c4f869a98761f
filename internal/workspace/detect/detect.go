// Package detect works out how a project is tested and how its dependencies
// are installed. It reads files and runs nothing.
package detect

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/files/walk"
)

// Project is what a project's files say about it. Commands are for a POSIX
// shell in the project's root. A field is empty where nothing was found.
type Project struct {
	// Verify runs the tests once and exits.
	Verify string
	// Setup installs the dependencies in a checkout, and changes no lockfile. Where
	// Copy brings them, it updates that copy in place.
	Setup string
	// Copy lists the existing dependency folders that a private checkout needs,
	// such as node_modules, as slash paths from the root.
	Copy []string
	// Kinds names the ecosystems found, such as "Go" and "npm", with or without tests.
	Kinds []string
}

// Dir examines the project whose root is dir. The commands of several
// ecosystems are joined with &&, in a fixed order; a Makefile's test target
// serves only when none has tests. The result is a suggestion, so a file that
// cannot be read or parsed counts as empty.
func Dir(dir string) Project {
	var all Project
	for _, detect := range []func(root) Project{golang, node, python, cargo, jvm} {
		all.add(detect(root(dir)))
	}
	for _, name := range nested(root(dir)) {
		if !slices.Contains(all.Copy, name) {
			all.Copy = append(all.Copy, name)
		}
	}
	if all.Verify == "" {
		all.add(makefile(root(dir)))
	}
	return all
}

func (p *Project) add(q Project) {
	p.Verify = and(p.Verify, q.Verify)
	p.Setup = and(p.Setup, q.Setup)
	p.Copy = append(p.Copy, q.Copy...)
	p.Kinds = append(p.Kinds, q.Kinds...)
}

// and joins two shell commands, either of which may be empty.
func and(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + " && " + b
}

func found(kind, verify string) Project {
	return Project{Verify: verify, Kinds: []string{kind}}
}

func golang(r root) Project {
	switch {
	case r.file("go.work"):
		// "./..." stops at module boundaries, and the "work" pattern needs Go 1.25.
		return found("Go", `go test $(go list -m -f '{{.Path}}/...')`)
	case r.file("go.mod"):
		return found("Go", "go test ./...")
	}
	return Project{}
}

func cargo(r root) Project {
	switch {
	case r.matches("Cargo.toml", `(?m)^\s*\[workspace[].]`):
		return found("Cargo", "cargo test --workspace")
	case r.file("Cargo.toml"):
		return found("Cargo", "cargo test")
	}
	return Project{}
}

// jvm picks one build tool: a project with both builds the same sources twice.
func jvm(r root) Project {
	maven := r.file("pom.xml")
	gradle := r.file("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
	switch {
	case maven && r.file("mvnw"):
		return found("Maven", r.script("mvnw")+" -B test")
	case gradle && r.file("gradlew"):
		return found("Gradle", r.script("gradlew")+" test")
	case maven:
		return found("Maven", "mvn -B test")
	case gradle:
		return found("Gradle", "gradle test")
	}
	return Project{}
}

// testTarget matches a rule with test among its targets, but not "test := x".
const testTarget = `(?m)^(?:[^\s:=#]+ +)*test(?: +[^\s:=#]+)* *::?(?:[^:=]|$)`

func makefile(r root) Project {
	// make reads only the first of these that exists.
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if r.matches(name, testTarget) {
			return found("Make", "make test")
		}
		if r.file(name) {
			break
		}
	}
	return Project{}
}

// root is a project's folder. Its methods take slash paths below it.
type root string

func (r root) path(name string) string {
	return filepath.Join(string(r), filepath.FromSlash(name))
}

// file reports whether any of names is a regular file.
func (r root) file(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := os.Stat(r.path(name))
		return err == nil && info.Mode().IsRegular()
	})
}

func (r root) folder(name string) bool {
	info, err := os.Stat(r.path(name))
	return err == nil && info.IsDir()
}

func (r root) read(name string) string {
	text, _ := textfile.Read(r.path(name))
	return text
}

func (r root) matches(name, pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(r.read(name))
}

// script returns the command for a shell script, which loses its run bit in
// archives and in commits made on Windows.
func (r root) script(name string) string {
	if info, err := os.Stat(r.path(name)); err == nil && info.Mode()&0o100 != 0 {
		return "./" + name
	}
	return "sh " + name
}

// walk visits the project's own files and folders, down to depth levels, in
// lexical order. It leaves out hidden folders and virtual environments, and
// visits node_modules without entering it. Links are not followed.
func (r root) walk(dir string, depth int, visit func(name string)) {
	entries, _ := os.ReadDir(r.path(dir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		visit(name)
		if depth <= 1 || !entry.IsDir() || entry.Name() == "node_modules" {
			continue
		}
		if isVenv := r.file(name + "/pyvenv.cfg"); !isVenv {
			r.walk(name, depth-1, visit)
		}
	}
}

// nestedDepth reaches apps/web/node_modules.
const nestedDepth = 2

// nested lists the ignored dependency folders of a project's parts, such as
// web/node_modules. Those inside an ignored folder belong to a build's output.
func nested(r root) []string {
	project, err := os.OpenRoot(string(r))
	if err != nil {
		return nil
	}
	defer project.Close()
	ignored := func(dir string) bool {
		ignored, _ := walk.Ignored(project, dir+"/any") // it judges only files
		return ignored
	}
	var names []string
	r.walk("", nestedDepth, func(dir string) {
		if path.Base(dir) == "node_modules" || !r.folder(dir) {
			return
		}
		for _, name := range []string{dir + "/node_modules", virtualEnv(r, dir)} {
			if name != "" && r.folder(name) && ignored(name) && !ignored(dir) {
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}

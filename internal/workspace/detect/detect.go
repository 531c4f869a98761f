// Package detect works out how a project is tested and how its dependencies
// are installed. It reads files and runs nothing.
package detect

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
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

// Dir examines the project whose root is dir. The commands of several ecosystems are joined
// with &&, in a fixed order. Make or CMake serves when none has tests, or when those that have are only the
// project's tooling. The result is a suggestion, so a file that cannot be read or parsed counts as empty.
func Dir(dir string) Project {
	r := root(ondisk.Resolve(dir))
	goPart := golang(r)
	nodePart := node(r)
	pythonPart := python(r)
	cargoPart := cargo(r)
	jvmPart := jvm(r)
	build := builder(r)
	compiled := goPart.Verify+cargoPart.Verify+jvmPart.Verify != ""
	if compiled && !declaresPython(r) {
		pythonPart.Verify = ""
	}
	scripted := nodePart.Verify+pythonPart.Verify != ""
	if !compiled && scripted && build.Verify != "" && hasOtherSources(r) {
		if !isNodePackage(r) {
			nodePart.Verify = ""
		}
		if !isPythonPackage(r) {
			pythonPart.Verify = ""
		}
	}
	var all Project
	for _, part := range []Project{goPart, nodePart, pythonPart, cargoPart, jvmPart} {
		all.add(part)
	}
	for _, name := range nested(r) {
		if !slices.Contains(all.Copy, name) {
			all.Copy = append(all.Copy, name)
		}
	}
	if all.Verify == "" {
		all.add(build)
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
		return found("Cargo", "cargo test --workspace --no-fail-fast")
	case r.file("Cargo.toml"):
		return found("Cargo", "cargo test --no-fail-fast")
	}
	return Project{}
}

// jvm picks one build tool: a project with both builds the same sources twice.
func jvm(r root) Project {
	maven := r.file("pom.xml")
	gradle := r.file("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
	// What the user has built with has its downloads.
	if maven && r.folder("target") && !r.folder(".gradle") {
		gradle = false
	}
	if gradle && r.folder(".gradle") && !r.folder("target") {
		maven = false
	}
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

func (r root) folder(name string) bool { return ondisk.IsDir(r.path(name)) }

func (r root) read(name string) string {
	text, _ := textfile.Read(r.path(name))
	return text
}

func (r root) matches(name, pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(r.read(name))
}

func (r root) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(string(r)), pattern) // the pattern is valid
	return names
}

// above returns the folders above r in its repository, nearest first: "..", "../.." and so on.
func (r root) above() (dirs []string) {
	dir := ""
	for range ondisk.Ancestors(string(r))[1:] {
		dir = path.Join(dir, "..")
		dirs = append(dirs, dir)
	}
	return dirs
}

// script returns the command for a shell script, which loses its run bit in
// archives and in commits made on Windows.
func (r root) script(name string) string {
	if info, err := os.Stat(r.path(name)); err == nil && info.Mode()&0o100 != 0 {
		return "./" + name
	}
	return "sh " + name
}

// list returns the project's own files and folders below dir, down to depth levels, in
// lexical order. It leaves out hidden folders and virtual environments, and
// names node_modules without entering it. Links are not followed.
func (r root) list(dir string, depth int) (names []string) {
	entries, _ := os.ReadDir(r.path(dir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		names = append(names, name)
		if depth > 1 && entry.IsDir() && entry.Name() != "node_modules" && !r.file(name+"/pyvenv.cfg") {
			names = append(names, r.list(name, depth-1)...)
		}
	}
	return names
}

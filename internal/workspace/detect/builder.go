package detect

import (
	"path"
	"slices"
	"strings"
)

// builder returns the tests of a build tool that serves any language.
func builder(r root) Project {
	// make reads only the first of these that exists.
	makefiles := []string{"GNUmakefile", "makefile", "Makefile"}
	makefile := makefiles[max(slices.IndexFunc(makefiles, func(name string) bool { return r.file(name) }), 0)]
	generated := r.matches(makefile, `^# CMAKE generated file`)
	for _, target := range []string{"test", "check"} {
		if !generated && r.matches(makefile, rule(target)) {
			return found("Make", "make "+target)
		}
	}
	for _, name := range []string{"CMakeLists.txt", "test/CMakeLists.txt", "tests/CMakeLists.txt"} {
		if r.file("CMakeLists.txt") && r.matches(name, enablesCTest) {
			return found("CMake", cmakeTests)
		}
	}
	return Project{}
}

// rule returns the pattern of a rule with target among its targets, which does not match "target := x".
func rule(target string) string {
	return `(?m)^(?:[^\s:=#]+ +)*` + target + `(?: +[^\s:=#]+)* *::?(?:[^:=]|$)`
}

const enablesCTest = `(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))`

// cmakeTests builds in a new folder, so that it needs no ignored one and finds no product of another tree.
const cmakeTests = `build=$(mktemp -d "${TMPDIR:-/tmp}/cmake.XXXXXX") && trap 'rm -rf "$build"' EXIT && cmake -S . -B "$build" && ` +
	`cmake --build "$build" --parallel 4 && ctest --test-dir "$build" --output-on-failure --no-tests=error`

// sourceDepth reaches src/part/file.c.
const sourceDepth = 3

// otherSources are the extensions of languages whose projects are often tested through Make or CMake.
var otherSources = strings.Fields(`.c .cc .cpp .cxx .h .hpp .cu .m .s .asm .f .f90 .zig .d .nim .ml .hs .erl .ex
	.lua .rb .pl .pm .php .cs .swift .el .scm .lisp .v .sv .vhd`)

// hasOtherSources reports whether the project has code in one of those.
func hasOtherSources(r root) bool {
	return slices.ContainsFunc(r.list("", sourceDepth), func(name string) bool {
		return slices.Contains(otherSources, strings.ToLower(path.Ext(name))) && r.file(name)
	})
}

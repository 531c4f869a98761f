package judge

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// This file tells by its name what a file is for.

// A language is a family of source files that one check would cover together.
type language struct {
	extensions string
	// broken is a file that fails when it is used. Where it can be, it is clean to a linter, whose complaint would prove nothing.
	broken string
}

const unparsable = ") muster broke this file on purpose (\n"

var languages = []*language{
	{extensions: ".py", broken: "raise RuntimeError(\"muster broke this file on purpose\")\n"},
	{extensions: ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte", broken: "throw new Error(\"muster broke this file on purpose\");\n"},
	{extensions: ".go", broken: unparsable},
	{extensions: ".rs", broken: unparsable},
	{extensions: ".c .h .cc .cpp .cxx .hh .hpp", broken: unparsable},
	{extensions: ".java .kt .scala .groovy", broken: unparsable},
	{extensions: ".cs .fs", broken: unparsable},
	{extensions: ".rb", broken: unparsable},
	{extensions: ".php", broken: "<?php " + unparsable},
	{extensions: ".swift", broken: unparsable},
	{extensions: ".ex", broken: unparsable},
	{extensions: ".dart", broken: unparsable},
	{extensions: ".lua", broken: unparsable},
	{extensions: ".pl .pm", broken: unparsable},
	{extensions: ".zig", broken: unparsable},
	{extensions: ".hs", broken: unparsable},
	{extensions: ".sh .bash", broken: "#!/bin/sh\necho 'muster broke this file on purpose' >&2\nexit 1\n"},
}

// languageOf returns nil for a file that is not code.
func languageOf(file string) *language {
	ext := path.Ext(file)
	for _, l := range languages {
		if ext != "" && strings.Contains(l.extensions+" ", ext+" ") {
			return l
		}
	}
	return nil
}

// brokenVersion returns a text for a source file that no check which uses the file can pass.
func brokenVersion(file string) string {
	if ext := path.Ext(file); strings.Contains(ext, "ts") || ext == ".vue" || ext == ".svelte" { // a file of types is compiled, and never run
		return "<script>" + unparsable
	}
	return languageOf(file).broken
}

var (
	testPath = text.Regexp(`(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|t)/` +
		`|(^|/)(tests?[_.-][^/]*|[^/]*[_.-](tests?|spec|test-d)\.\w+|[^/]*(Tests?|IT)\.(java|kt|scala|cs|php|swift)|[^/]*\.(bats|snap))$`)
	// runnerSettings matches the files that tell a test runner, a linter or make what to do, and nothing else.
	runnerSettings = text.Regexp(`(^|/)(conftest\.py|noxfile\.py|(pytest|tox|mypy)\.ini|\.?ruff\.toml|\.flake8|\.coveragerc|\.rspec|phpunit\.xml(\.dist)?` +
		`|(jest|vitest|ava|eslint|playwright|karma)\.(config|conf|setup|workspace)\.\w+|\.(mocha|eslint|nyc|c8|tap)rc(\.\w+)?|\.eslintignore` +
		`|tsconfig(\.\w+)?\.json|biome\.jsonc?|\.golangci\.\w+|\.?clippy\.toml|nextest\.toml|[^/]+\.mk|(GNUm|[Mm])akefile(\.\w+)?|[Jj]ustfile|Taskfile\.ya?ml)$`)
	// besidePath matches the code that is no part of the product: documents, samples and the settings of tools.
	besidePath = text.Regexp(`^scripts/|(^|/)(docs?|examples?|samples?|demos?|bench(es|marks?)?|\.[^/.][^/]*)/` +
		`|(^|/)(\.[^/.][^/]*|setup\.py|[^/]*\.(config|conf|d)\.\w+)$`)
)

func isTest(file string) bool { return testPath().MatchString(file) && !isDocument(file) }

func isDocument(file string) bool {
	return slices.Contains([]string{".md", ".rst", ".adoc"}, path.Ext(file))
}

func isSource(file string) bool {
	if languageOf(file) == nil || isTest(file) || runnerSettings().MatchString(file) {
		return false
	}
	// Below src, a folder such as com/example is only the name of a package.
	if above, _, found := strings.Cut("/"+file, "/src/"); found {
		file = path.Join(above, path.Base(file))[min(1, len(above)):]
	}
	return !besidePath().MatchString(file)
}

// stem returns a file's name without its folder and its extensions.
func stem(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return name
}

var dataPath = text.Regexp(`(^|/)(testdata|fixtures|resources)/`)

// isData reports whether a file is one that tests only read.
func isData(file string) bool { return dataPath().MatchString(file) }

package judge

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/text"
)

// An outline is what a command will do, as far as its text and the project's scripts show.
type outline struct {
	read reader
	// files are the project's scripts and Makefiles that it runs, and steps the other commands, in order.
	files, steps []string
	// scriptEnd counts the steps up to the end of the first script that reports tests by itself.
	scriptEnd int
	usesList  bool
	// collects says that some step's failure is noted, and does not stop the later ones.
	collects bool
	// entered has the scripts and targets that have been read, so that a cycle ends.
	entered map[string]bool
}

func outlineOf(command string, read reader) *outline {
	o := &outline{read: read, entered: map[string]bool{}}
	o.addScript(command, ".")
	return o
}

var (
	testRunner = text.Regexp(`\b(go test|gotestsum|pytest|unittest|cargo (test|nextest)|jest|vitest|mocha|ava|tape?|bats|prove|ctest|mvnw?|gradlew?|node .*--test)\b`)
	// reportsTests matches a script that is its own test runner.
	reportsTests = text.Regexp(`not ok|FAIL:`)
	notesFailure = text.Regexp(`\|\| *(\{ *)?\w+\+?=|\w=\$\?|\bmake\b.* (-k|--keep-going)\b`)
	// trivial matches the steps that judge nothing.
	trivial = text.Regexp(`^(echo|printf|exit|true|false|cd|set|rm|cat|trap|return)\b`)
	// checkLike matches the names of programs that are part of a check, and not of the product.
	checkLike = text.Regexp(`(?i)test|check|verif|valid|lint|\bci\b`)
)

// afterTests returns the first step that a failure of the tests would keep from running, or "".
func (o *outline) afterTests() string {
	end := cmp.Or(slices.IndexFunc(o.steps, testRunner().MatchString)+1, o.scriptEnd)
	if end == 0 {
		return ""
	}
	for _, step := range o.steps[end:] {
		if !trivial().MatchString(step) {
			return step
		}
	}
	return ""
}

// hasOtherVerdicts reports whether the exit code may also stand for a step before the tests.
func (o *outline) hasOtherVerdicts() bool {
	runner := slices.IndexFunc(o.steps, testRunner().MatchString)
	onlyTests := runner >= 0 && !slices.ContainsFunc(o.steps[:runner], func(step string) bool { return !trivial().MatchString(step) })
	return o.collects && !onlyTests
}

// enter reports whether something is new to the outline.
func (o *outline) enter(file, part string) bool {
	if !slices.Contains(o.files, file) {
		o.files = append(o.files, file)
	}
	key := file + "\x00" + part
	isNew := !o.entered[key]
	o.entered[key] = true
	return isNew
}

// addScript adds shell text that runs in dir.
func (o *outline) addScript(script, dir string) {
	o.usesList = o.usesList || strings.Contains(script, "MUSTER_CHANGED")
	o.collects = o.collects || notesFailure().MatchString(script) && !reportsTests().MatchString(script)
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			return true
		}
		words := wordsOf(call)
		if words[0] == "cd" && len(words) > 1 && !strings.Contains(words[1], "$") {
			dir = path.Join(dir, words[1])
		}
		if !o.addCall(words, dir) {
			o.steps = append(o.steps, strings.Join(words, " "))
		}
		return false
	})
}

// wordsOf returns a command's words without their quotes, and without a program that only starts the next.
func wordsOf(call *syntax.CallExpr) []string {
	var words []string
	for _, word := range call.Args {
		var b strings.Builder
		_ = syntax.NewPrinter().Print(&b, word) // a Builder does not fail
		words = append(words, strings.NewReplacer(`"`, "", "'", "").Replace(b.String()))
	}
	for len(words) > 1 && (slices.Contains([]string{"exec", "env", "time", "command"}, words[0]) || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	return words
}

// addCall reports whether a command is one of the project's scripts, whose steps it has added.
func (o *outline) addCall(words []string, dir string) bool {
	operands := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	switch program := path.Base(words[0]); program {
	case "make", "gmake":
		return o.addMake(words[1:], dir)
	case "npm", "pnpm", "yarn", "bun":
		return o.addPackageScript(without(operands, []string{"run", "run-script"}), dir)
	case "sh", "bash", "dash", "zsh", "source", ".":
		onlyParses := slices.Contains(words, "-n")
		return len(operands) > 0 && !onlyParses && o.addFile(operands[0], dir, true)
	}
	if o.addFile(words[0], dir, false) {
		return true
	}
	// A program of another language is part of the check if it is named like one, as in python check.py.
	for _, operand := range operands {
		if file := path.Join(dir, operand); checkLike().MatchString(operand) && languageOf(file) != nil && !isTest(file) {
			o.addFile(operand, dir, false)
		}
	}
	return false
}

var shellShebang = text.Regexp(`^#!.*\b(ba|da|z)?sh\b`)

// scriptDir matches how a script names its own folder, or the project's.
var scriptDir = text.Regexp(`^\$(\(.*\)|\{?\w+\}?)/`)

// addFile reports whether name is a shell script of the project's.
func (o *outline) addFile(name, dir string, isShell bool) bool {
	file := path.Join(dir, scriptDir().ReplaceAllString(name, ""))
	text, ok := o.read(file)
	if !ok {
		return false
	}
	if !isShell && !shellShebang().MatchString(text) && path.Ext(file) != ".sh" {
		if checkLike().MatchString(file) {
			o.enter(file, "")
			o.usesList = o.usesList || strings.Contains(text, "MUSTER_CHANGED")
		}
		return false
	}
	// What a check's script runs in turn may be the product itself.
	if len(o.files) > 0 && isSource(file) && !checkLike().MatchString(file) && languageOf(o.files[len(o.files)-1]) != nil {
		return false
	}
	if o.enter(file, "") {
		o.addScript(text, dir)
	}
	if o.scriptEnd == 0 && reportsTests().MatchString(text) {
		o.scriptEnd = len(o.steps)
	}
	return true
}

func (o *outline) addPackageScript(names []string, dir string) bool {
	file := path.Join(dir, "package.json")
	text, _ := o.read(file)
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(text), &manifest) // without scripts, the command is a step like any other
	if len(names) == 0 || manifest.Scripts[names[0]] == "" {
		return false
	}
	if o.enter(file, names[0]) {
		for _, prefix := range []string{"pre", "", "post"} {
			o.addScript(manifest.Scripts[prefix+names[0]], dir)
		}
	}
	return true
}

func (o *outline) addMake(args []string, dir string) bool {
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	var targets []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-C" && i+1 < len(args):
			i++
			dir = path.Join(dir, args[i])
		case arg == "-f" && i+1 < len(args):
			i++
			names = []string{args[i]}
		case !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "="):
			targets = append(targets, arg)
		}
	}
	for _, name := range names {
		file := path.Join(dir, name)
		if text, ok := o.read(file); ok {
			o.enter(file, "")
			o.addTargets(file, strings.NewReplacer("\r", "", "\\\r\n", " ", "\\\n", " ").Replace(text), targets, dir)
			return true
		}
	}
	return false
}

var makeVariable = text.Regexp(`\$[({](\w+)[)}]`)

// addTargets adds the recipes of targets, each after those of its prerequisites.
func (o *outline) addTargets(file, makefile string, targets []string, dir string) {
	o.usesList = o.usesList || strings.Contains(makefile, "MUSTER_CHANGED")
	for _, target := range targets {
		rule := regexp.MustCompile(`(?m)^(?:[^\s:=#]+ +)*` + regexp.QuoteMeta(target) + `(?: +[^\s:=#]+)* *::?([^=\n]*)((?:\n\t.*)*)$`)
		match := rule.FindStringSubmatch(makefile)
		if match == nil || !o.enter(file, target) {
			continue
		}
		prerequisites, firstLine, _ := strings.Cut(match[1], ";")
		o.addTargets(file, makefile, strings.Fields(prerequisites), dir)
		for line := range strings.Lines(firstLine + match[2]) {
			// A variable is most often named after the program that it holds.
			line = makeVariable().ReplaceAllStringFunc(line, func(v string) string { return strings.ToLower(v[2 : len(v)-1]) })
			o.addScript(strings.ReplaceAll(strings.TrimLeft(line, " \t@+-"), "$$", "$"), dir)
		}
	}
}

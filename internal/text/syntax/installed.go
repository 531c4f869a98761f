package syntax

import (
	"regexp"
	"strconv"

	"github.com/muster/muster/internal/text"
)

// A Runner runs an installed program with source as its input. It returns the output if the program
// failed, and "" if it passed or is missing.
type Runner func(program string, args []string, source string) (complaint string)

// A checker is a program that parses its input and runs none of it. Perl has no such mode.
type checker struct {
	language, program string
	// modes are its arguments for each way to read a text. A text is sound if any of them takes it.
	modes [][]string
	// complaint finds the line and the message in its output.
	complaint func() *regexp.Regexp
}

const pythonCheck = `import ast, sys
try: ast.parse(sys.stdin.buffer.read().decode())
except SyntaxError as e: sys.exit("<stdin>:%s: %s" % (e.lineno, e.msg))`

var (
	// None of these may match the "line 3: not found" of a shell or a shim that could not start the program.
	pythonComplaint = text.Regexp(`(?m)^<stdin>:(?P<line>\d+): (?P<message>.*)`)
	bashComplaint   = text.Regexp(`line (?P<line>\d+): (?P<message>.*(?:syntax error|expected).*)`)
	nodeComplaint   = text.Regexp(`\[stdin\]:(?P<line>\d+)(?s:.*)\nSyntaxError: (?P<message>.*)`)
	rubyComplaint   = text.Regexp(`-:(?P<line>\d+): (?P<message>.*error.*)`)
	phpComplaint    = text.Regexp(`Parse error: +(?P<message>.*) in .* on line (?P<line>\d+)`)

	// dialect matches signs of JSX, Flow and decorators, which are common in .js files and which Node does not parse.
	dialect = text.Regexp(`</[\w>]|/>|@flow|(?m:^\s*@\w)`)
	// otherShell matches the first line of a script that bash is not meant to read.
	otherShell = text.Regexp(`^#!.*\b(zsh|fish|ksh|t?csh|bats)\b`)
)

func checkerFor(ext, source string) (checker, bool) {
	switch ext {
	case ".py", ".pyi":
		// The options keep Python from importing anything but its own library.
		return checker{"Python", "python3", [][]string{{"-I", "-S", "-c", pythonCheck}}, pythonComplaint}, true
	case ".js", ".mjs", ".cjs":
		modes := [][]string{{"--check", "--input-type=commonjs"}, {"--check", "--input-type=module"}}
		return checker{"JavaScript", "node", modes, nodeComplaint}, !dialect().MatchString(source)
	case ".sh", ".bash":
		return checker{"shell", "bash", [][]string{{"-O", "extglob", "-n"}}, bashComplaint}, !otherShell().MatchString(source)
	case ".rb":
		return checker{"Ruby", "ruby", [][]string{{"--disable=gems,rubyopt", "-W0", "-c"}}, rubyComplaint}, true
	case ".php":
		return checker{"PHP", "php", [][]string{{"-n", "-l"}}, phpComplaint}, true
	}
	return checker{}, false
}

func (c checker) parser(run Runner) parser {
	if run == nil {
		return nil
	}
	return func(source string) *Problem {
		var found []string
		for _, args := range c.modes {
			found = c.complaint().FindStringSubmatch(run(c.program, args, source))
			if found == nil {
				return nil
			}
		}
		line, _ := strconv.Atoi(found[c.complaint().SubexpIndex("line")]) // it is digits
		return &Problem{Line: line, Message: found[c.complaint().SubexpIndex("message")]}
	}
}

package shellrule

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/text"
)

// The limits of [Parse] are far above what people and models write.
const (
	// maxLength is in bytes, and is what Linux passes to a shell as one argument.
	maxLength = 128 << 10
	// maxCommands bounds the commands of a line.
	maxCommands = 2000
	// maxDepth bounds the nesting of commands.
	maxDepth = 32
	// maxFrames is more stack than the parser needs for maxDepth.
	maxFrames = 2000
	// maxUnwrapped bounds the bytes read of the commands that other commands start. It lets a line of
	// the greatest length be wrapped a few times.
	maxUnwrapped = 4 * maxLength
)

var errTooDeep = fmt.Errorf("it nests deeper than the limit of %d", maxDepth)

// ownVariable matches the names that no program takes from its environment.
var ownVariable = text.Regexp(`^[a-z][a-z0-9]*$`)

var continuedComment = text.Regexp(`((?:^|[\s;&|()])#.*)\\\n`)

// Line is a parsed shell line. It never changes, and is safe for concurrent use.
type Line struct {
	source string
	// commands are those that the line spells out.
	commands []command
	// reached adds the commands that those would start.
	reached []command
}

// command is a simple command, or the redirections of a compound one.
type command struct {
	source    string
	assigns   []assign
	words     []string
	redirects []redirect
	// input is the text of a here-document or here-string, if there is one.
	input *string
	// opaque marks syntax that can assign or run code held in a variable, which no pattern can describe.
	opaque bool
}

type assign struct{ text, source string }

// hidden is a command of which nothing is known.
func hidden(source string) command { return command{source: source, words: []string{anyText}} }

// Parse reads a line of Bash, which may be a whole script. It fails on bad syntax and past the
// limits; a caller that has rules to enforce must then refuse the line.
func Parse(line string) (*Line, error) {
	if len(line) > maxLength {
		return nil, fmt.Errorf("the command is longer than the limit of %d KiB", maxLength>>10)
	}
	commands, err := parse(line)
	if err != nil {
		return nil, fmt.Errorf("cannot parse the command: %w", err)
	}
	u := unwrapper{budget: maxUnwrapped}
	for _, c := range commands {
		u.add(c, 0)
	}
	return &Line{source: line, commands: commands, reached: u.reached}, nil
}

func parse(source string) ([]command, error) {
	if strings.Contains(source, separator) || strings.ToValidUTF8(source, "") != source {
		return nil, errors.New("it is not text")
	}
	commands, err := collect(source)
	if err != nil || !strings.Contains(source, "\\\n") {
		return commands, err
	}
	// Bash joins continued lines in places where the parser does not (after $, in the delimiter of
	// a here-document), and the other way round (after a comment). Judge each reading.
	joined := strings.ReplaceAll(source, "\\\n", "")
	commentsEnded := continuedComment().ReplaceAllString(source, "$1\n")
	for _, reading := range []string{joined, commentsEnded} {
		if reading == source {
			continue
		}
		more, err := collect(reading)
		if err != nil {
			more = []command{hidden(source)}
		}
		commands = append(commands, more...)
	}
	return commands, nil
}

func collect(source string) (commands []command, err error) {
	defer func() {
		if r := recover(); r != nil {
			commands = nil
			err = fmt.Errorf("the parser failed: %v", r)
		}
	}()
	// The parser takes a carriage return for a space, which would let it see a comment where
	// Bash sees more commands.
	input := shallowReader{Reader: strings.NewReader(strings.ReplaceAll(source, "\r", "\x01"))}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(input, "")
	if err != nil {
		return nil, err
	}
	c := collector{source: source}
	syntax.Walk(file, c.visit)
	return c.commands, c.err
}

// shallowReader stops the parser, which has no limit of its own, once it has recursed too far.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(p)
}

type collector struct {
	source   string
	commands []command
	// depths holds the nesting at each node from the root down to the one being visited.
	depths []int
	err    error
}

func (c *collector) visit(node syntax.Node) bool {
	if node == nil {
		c.depths = c.depths[:len(c.depths)-1]
		return true
	}
	depth := 0
	if len(c.depths) > 0 {
		depth = c.depths[len(c.depths)-1]
	}
	switch node := node.(type) {
	case *syntax.Stmt:
		depth++
		c.statement(node)
	case *syntax.BinaryCmd:
		depth-- // a && b && c is flat to a reader
	case *syntax.ParamExp:
		depth++
	case *syntax.WordIter:
		if name := node.Name.Value; !ownVariable().MatchString(name) {
			set := assign{text: name + "=" + anyText, source: name + "="}
			c.commands = append(c.commands, command{source: set.source, assigns: []assign{set}})
		}
	}
	switch {
	case depth > maxDepth:
		c.err = errTooDeep
	case len(c.commands) > maxCommands:
		c.err = fmt.Errorf("it has more than the limit of %d commands", maxCommands)
	}
	if c.err != nil {
		return false
	}
	if hidesCommand(node) {
		c.commands = append(c.commands, hidden(c.text(node)))
	} else if evaluates(node) {
		c.commands = append(c.commands, command{source: c.text(node), opaque: true})
	}
	c.depths = append(c.depths, depth)
	return true
}

func (c *collector) text(node syntax.Node) string { return c.between(node.Pos(), node.End()) }

// between falls back on the whole line, since positions within backquotes can be off.
func (c *collector) between(from, to syntax.Pos) string {
	if from.Offset() >= to.Offset() || to.Offset() > uint(len(c.source)) {
		return c.source
	}
	return c.source[from.Offset():to.Offset()]
}

func (c *collector) statement(stmt *syntax.Stmt) {
	var cmd command
	switch node := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		cmd.source = c.text(node)
		for _, a := range node.Assigns {
			cmd.assigns = append(cmd.assigns, assign{text: assignOf(a), source: c.text(a)})
		}
		for _, w := range node.Args {
			cmd.words = append(cmd.words, wordOf(w))
		}
	case *syntax.DeclClause:
		cmd.source = c.text(node)
		cmd.words = []string{node.Variant.Value}
		for _, a := range node.Args {
			cmd.words = append(cmd.words, assignOf(a))
		}
	}
	for _, r := range stmt.Redirs {
		c.redirect(&cmd, r)
	}
	if len(cmd.assigns)+len(cmd.words)+len(cmd.redirects) > 0 {
		c.commands = append(c.commands, cmd)
	}
}

func (c *collector) redirect(cmd *command, r *syntax.Redirect) {
	if r.N == nil || r.N.Value == "0" {
		switch {
		case r.Hdoc != nil:
			cmd.input = new(quoted(r.Hdoc.Parts))
		case r.Op == syntax.WordHdoc:
			cmd.input = new(wordOf(r.Word))
		case strings.HasPrefix(r.Op.String(), "<"):
			cmd.input = nil
		}
	}
	if len(r.Word.Parts) == 1 {
		if _, pipe := r.Word.Parts[0].(*syntax.ProcSubst); pipe {
			return
		}
	}
	if to, ok := newRedirect(r.Op.String(), wordOf(r.Word)); ok {
		to.source = c.between(r.Pos(), r.Word.End())
		cmd.redirects = append(cmd.redirects, to)
	}
}

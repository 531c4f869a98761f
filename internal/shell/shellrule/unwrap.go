package shellrule

import (
	"cmp"
	"slices"
	"strings"
)

// maxWrappers is more than anyone stacks; past it, the command counts as unknown.
const maxWrappers = 16

// options says which of a program's options take a value.
type options struct {
	short string
	long  string
	// operands is how many arguments come between the options and the command.
	operands int
}

// wrappers are the programs that run their remaining arguments as a command.
var wrappers = map[string]options{
	"command": {},
	"builtin": {},
	"nohup":   {},
	"setsid":  {},
	"busybox": {},
	"env":     {short: "uCSaP", long: "unset chdir split-string argv0"},
	"sudo":    {short: "ugChpDRrTtUac", long: "user group close-from host prompt chdir chroot role command-timeout type other-user"},
	"doas":    {short: "ugChpDRrTtUac", long: "user group close-from host prompt chdir chroot role command-timeout type other-user"},
	"exec":    {short: "a"},
	"time":    {short: "fo", long: "format output"},
	"timeout": {short: "sk", long: "signal kill-after", operands: 1},
	"nice":    {short: "n", long: "adjustment"},
	"ionice":  {short: "cn", long: "class classdata"},
	"stdbuf":  {short: "ioe", long: "input output error"},
	"watch":   {short: "nq", long: "interval equexit"},
	"xargs":   {short: "adEIJLnPRSs", long: "arg-file delimiter max-args max-procs max-chars process-slot-var"},
}

// split returns the leading options by letter or full name, and the arguments after them.
func (o options) split(args []string) (given map[string]string, rest []string) {
	given = map[string]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		var needsValue string
		if long, ok := strings.CutPrefix(arg, "--"); ok {
			needsValue = o.readLong(given, long)
		} else {
			needsValue = o.readShort(given, arg[1:])
		}
		if needsValue != "" && len(args) > 0 {
			given[needsValue] = args[0]
			args = args[1:]
		}
	}
	return given, args[min(o.operands, len(args)):]
}

// readLong adds a long option, which may be abbreviated, to given. If the option's value is the next
// argument, it returns the option's name.
func (o options) readLong(given map[string]string, option string) (needsValue string) {
	name, value, attached := strings.Cut(option, "=")
	for full := range strings.FieldsSeq(o.long) {
		if strings.HasPrefix(full, name) {
			given[full] = value
			if attached {
				return ""
			}
			return full
		}
	}
	given[name] = value
	return ""
}

// readShort is readLong for a group of options of one letter each.
func (o options) readShort(given map[string]string, letters string) (needsValue string) {
	for i := range len(letters) {
		letter := letters[i : i+1]
		value := letters[i+1:]
		given[letter] = value
		if strings.Contains(o.short, letter) {
			if value != "" {
				return ""
			}
			return letter
		}
	}
	return ""
}

// program returns a command's name without folder, case or .exe, as some systems would find it.
func program(word string) string {
	if !literal(word) {
		return word
	}
	base := word[strings.LastIndexAny(word, `/\`)+1:]
	return strings.TrimSuffix(strings.ToLower(base), ".exe")
}

// unwrapper finds the commands that other commands would start.
type unwrapper struct {
	reached []command
	// budget is how many more bytes of such commands it will read.
	budget int
}

func (u *unwrapper) add(c command, depth int) {
	if depth > 0 {
		u.budget -= len(join(c.words)) + 1
	}
	if depth > maxWrappers || u.budget < 0 {
		c = hidden(c.source)
	}
	u.reached = append(u.reached, c)
	if len(c.words) == 0 {
		return
	}
	depth++
	name := program(c.words[0])
	args := c.words[1:]
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "source", ".":
		u.shell(c, args, depth)
	case "eval", "trap":
		_, args = options{}.split(args)
		if name == "trap" {
			args = args[:min(1, len(args))]
		}
		u.script(c, strings.Join(args, " "), depth)
	case "alias":
		for _, arg := range args {
			if _, value, ok := strings.Cut(arg, "="); ok {
				u.script(c, value+` "$@"`, depth)
			}
		}
	case "export", "declare", "local", "readonly", "typeset":
		u.assigns(c, args)
	case "find":
		u.find(c, args, depth)
	case "git":
		u.git(c, args)
	default:
		if o, ok := wrappers[name]; ok {
			u.wrapper(c, name, o, depth)
		}
	}
}

// run adds words as a command that c starts.
func (u *unwrapper) run(c command, words []string, depth int) {
	if len(words) > 0 {
		u.add(command{source: c.source, words: words, input: c.input}, depth)
	}
}

// script adds the commands of a script that c runs.
func (u *unwrapper) script(c command, script string, depth int) {
	commands := []command{hidden(c.source)}
	u.budget -= len(script)
	if u.budget >= 0 && literal(script) {
		if parsed, err := parse(script); err == nil {
			commands = parsed
		}
	}
	for _, inner := range commands {
		u.add(inner, depth)
	}
}

func (u *unwrapper) assigns(c command, words []string) {
	set := command{source: c.source}
	for _, word := range words {
		if assignment().MatchString(known(word)) {
			set.assigns = append(set.assigns, assign{text: word, source: c.source})
		}
	}
	u.reached = append(u.reached, set)
}

func (u *unwrapper) wrapper(c command, name string, o options, depth int) {
	given, args := o.split(c.words[1:])
	has := func(key string) bool {
		_, ok := given[key]
		return ok
	}
	switch name {
	case "command":
		if has("v") || has("V") {
			return
		}
	case "env", "sudo":
		if name == "env" && (has("S") || has("split-string")) {
			u.script(c, "env "+given["S"]+given["split-string"]+" "+strings.Join(args, " "), depth)
			return
		}
		n := 0
		for n < len(args) && strings.Contains(known(args[n]), "=") {
			n++
		}
		u.assigns(c, args[:n])
		args = args[n:]
		startsShell := name == "sudo" && len(args) == 0 && (has("s") || has("i"))
		if startsShell {
			args = []string{"sh"}
		}
	case "watch":
		u.script(c, strings.Join(args, " "), depth)
	case "xargs":
		if has("I") || has("J") || has("i") || has("replace") {
			args = withUnknown(args, cmp.Or(given["I"], given["J"], given["i"], given["replace"], "{}"))
		} else if len(args) > 0 {
			args = append(slices.Clip(args), anyText)
		}
	}
	u.run(c, args, depth)
}

// withUnknown returns words with anyText in place of placeholder.
func withUnknown(words []string, placeholder string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, placeholder, anyText)
	}
	return words
}

// shell adds what a shell with these arguments would run.
func (u *unwrapper) shell(c command, args []string, depth int) {
	var inline, stdin bool
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		arg := args[0]
		skip := 1
		switch {
		case !literal(arg):
			u.run(c, []string{anyText}, depth)
		case arg == "--version" || arg == "--help":
			return
		case arg == "--rcfile" || arg == "--init-file":
			skip++
		case !strings.HasPrefix(arg, "--"):
			inline = inline || strings.Contains(arg, "c")
			stdin = stdin || strings.Contains(arg, "s")
			skip += strings.Count(strings.ToLower(arg), "o") // -o and -O take a value
		}
		args = args[min(skip, len(args)):]
	}
	switch {
	case inline && len(args) > 0:
		u.script(c, args[0], depth)
	case len(args) > 0 && !stdin && !strings.HasPrefix(args[0], "/dev/"):
		u.run(c, args, depth)
	case c.input != nil:
		u.script(c, *c.input, depth)
	default:
		u.run(c, []string{anyText}, depth)
	}
}

// find adds the commands of find's -exec and its kin.
func (u *unwrapper) find(c command, args []string, depth int) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i]) {
			continue
		}
		i++
		start := i
		for i < len(args) && !endsExec(args[i-1], args[i]) {
			i++
		}
		u.run(c, withUnknown(args[start:i], "{}"), depth)
	}
}

func endsExec(previous, arg string) bool { return arg == ";" || (arg == "+" && previous == "{}") }

// git adds the command without its global options.
func (u *unwrapper) git(c command, args []string) {
	_, rest := options{short: "Cc", long: "git-dir work-tree namespace config-env attr-source super-prefix"}.split(args)
	global := args[:len(args)-len(rest)]
	switch {
	case strings.Contains(strings.ToLower(join(global)), "alias."):
		u.reached = append(u.reached, hidden(c.source))
	case len(global) > 0:
		u.reached = append(u.reached, command{source: c.source, words: append([]string{"git"}, rest...)})
	}
}

package deps

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

const (
	// maxScript is larger than any launcher script, and spares reading the programs beside them.
	maxScript = 1 << 20
	// maxShebang is the longest first line that every kernel reads whole.
	maxShebang = 127
)

// move pairs a folder of the user's with its counterpart in a slot.
type move struct{ from, to string }

// moves are ordered from the most specific to the least.
type moves []move

// newMoves returns the moves for the copy of name into dir, the project's folder
// in a slot. Installers record paths both with and without links resolved.
func newMoves(spec Spec, dir, name string) moves {
	all := moves{{join(spec.Project, name), join(dir, name)}, {spec.Project, dir}}
	if up, err := filepath.Rel(ondisk.Resolve(spec.Project), ondisk.Resolve(spec.Top)); err == nil {
		all = append(all, move{spec.Top, filepath.Join(dir, up)})
	}
	for _, m := range all {
		all = append(all, move{ondisk.Resolve(m.from), m.to})
	}
	slices.SortStableFunc(all, func(a, b move) int { return cmp.Compare(len(b.from), len(a.from)) })
	return slices.Compact(all)
}

// within returns path relative to dir, and whether it lies there.
func within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// path returns the slot's counterpart of an absolute path, or the path itself if there is none.
func (all moves) path(path string) (_ string, moved bool) {
	for _, m := range all {
		if rel, ok := within(m.from, path); ok {
			return filepath.Join(m.to, rel), true
		}
	}
	return path, false
}

// holdsPaths reports whether an installer may have written absolute paths into
// file. venv is the virtual environment that holds it, if any.
func holdsPaths(file, venv string) bool {
	dir, name := filepath.Dir(file), filepath.Base(file)
	switch parent := filepath.Base(dir); {
	case parent == ".bin", parent == "node_modules": // pnpm's launchers and records
		return true
	case venv == "":
		return false
	case parent == "site-packages":
		return strings.HasSuffix(name, ".pth") || strings.HasSuffix(name, ".egg-link") || strings.Contains(name, "editable")
	case parent == "bin", parent == "Scripts":
		return filepath.Dir(dir) == venv
	}
	return name == "pyvenv.cfg" || name == "direct_url.json"
}

// staleBytecode reports whether file is compiled from a module that may be rewritten.
func staleBytecode(file, venv string) bool {
	cache := filepath.Dir(file)
	return filepath.Base(cache) == "__pycache__" && holdsPaths(filepath.Join(filepath.Dir(cache), filepath.Base(file)), venv)
}

// copyFile copies a file, and if it is text, moves the paths in it.
func (all moves) copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil || info.Size() > maxScript {
		return copyFile(from, to)
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if slices.Contains(data, 0) {
		return copyFile(from, to)
	}
	if err := os.WriteFile(to, []byte(all.rewrite(filepath.Base(from), string(data))), 0o600); err != nil {
		return err
	}
	return keepAttributes(to, info)
}

// rewrite moves the paths in the text of the file called name.
func (all moves) rewrite(name, text string) string {
	spell := func(path string) string { return path }
	switch ext := filepath.Ext(name); {
	case name == "direct_url.json":
		spell = func(path string) string { return (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() }
	case ext == ".py", ext == ".json":
		spell = func(path string) string { return strings.ReplaceAll(path, `\`, `\\`) }
	}
	shell := slices.Contains([]string{"activate", "activate.csh", "activate.fish"}, name)
	var head string
	if line, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(line, "#!") {
		head, text = all.shebang(line)+"\n", rest
	}
	return head + all.replace(text, spell, shell)
}

// replace moves each whole path in text, and leaves alone /work/app2 when /work/app moves.
func (all moves) replace(text string, spell func(string) string, shell bool) string {
	var spelled moves
	for _, m := range all {
		spelled = append(spelled, move{spell(m.from), spell(m.to)})
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		found := slices.IndexFunc(spelled, func(m move) bool {
			rest, ok := strings.CutPrefix(text[i:], m.from)
			return ok && (i == 0 || strings.ContainsAny(text[i-1:i], "\"'=:;/(! \t\n")) &&
				(rest == "" || strings.ContainsAny(rest[:1], "\"':;/\\)\r\n"))
		})
		if found < 0 {
			out.WriteByte(text[i])
			i++
			continue
		}
		m := spelled[found]
		if shell && (i == 0 || !strings.ContainsAny(text[i-1:i], `"'`)) {
			m.to = quote(m.to)
		}
		out.WriteString(m.to)
		i += len(m.from)
	}
	return out.String()
}

// shebang moves the interpreter of a script's first line. For a path that a
// kernel cannot read there, it returns lines that are both shell and Python.
func (all moves) shebang(line string) string {
	program, args, _ := strings.Cut(line[len("#!"):], " ")
	program, moved := all.path(program)
	if !moved {
		return line
	}
	line = strings.TrimSpace("#!" + program + " " + args)
	if len(line) <= maxShebang && !strings.ContainsAny(program, " \t") || !strings.HasPrefix(filepath.Base(program), "py") {
		return line
	}
	return "#!/bin/sh\n'''exec' " + strings.TrimSpace(quote(program)+" "+args) + " \"$0\" \"$@\"\n' '''"
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

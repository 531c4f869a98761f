package deps

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/shellword"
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

// moves returns the moves for the copy of name.
func (s *slot) moves(name string) moves {
	return newMoves(
		move{from: join(s.spec.Top, name), to: join(s.Top, name)},
		move{from: s.spec.Project, to: join(s.Top, s.prefix)},
		move{from: s.spec.Top, to: s.Top})
}

// newMoves orders all, and adds their other spellings: installers record paths both with and without links resolved.
func newMoves(all ...move) moves {
	for _, m := range all {
		all = append(all, move{from: ondisk.Resolve(m.from), to: m.to})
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
	dir := filepath.Dir(file)
	name := filepath.Base(file)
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
	if filepath.Base(cache) != bytecode {
		return false
	}
	besideModule := filepath.Join(filepath.Dir(cache), filepath.Base(file))
	return holdsPaths(besideModule, venv)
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
	text := all.rewrite(filepath.Base(from), string(data))
	if err := os.WriteFile(to, []byte(text), 0o600); err != nil {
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
	line, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(line, "#!") {
		head = all.shebang(line) + "\n"
		text = rest
	}
	return head + all.replace(text, spell, shell)
}

// replace moves each whole path in text, and leaves alone /work/app2 when /work/app moves.
func (all moves) replace(text string, spell func(string) string, shell bool) string {
	var spelled moves
	for _, m := range all {
		spelled = append(spelled, move{from: spell(m.from), to: spell(m.to)})
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		found := slices.IndexFunc(spelled, func(m move) bool { return pathAt(text, i, m.from) })
		if found < 0 {
			out.WriteByte(text[i])
			i++
			continue
		}
		m := spelled[found]
		inQuotes := i > 0 && strings.ContainsAny(text[i-1:i], `"'`)
		if shell && !inQuotes {
			m.to = shellword.Quote(m.to)
		}
		out.WriteString(m.to)
		i += len(m.from)
	}
	return out.String()
}

// pathAt reports whether text has path at offset i, and not merely as part of another name.
func pathAt(text string, i int, path string) bool {
	rest, ok := strings.CutPrefix(text[i:], path)
	if !ok {
		return false
	}
	starts := i == 0 || strings.ContainsAny(text[i-1:i], "\"'=:;/(! \t\n")
	ends := rest == "" || strings.ContainsAny(rest[:1], "\"':;/\\)\r\n")
	return starts && ends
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
	kernelCanRead := len(line) <= maxShebang && !strings.ContainsAny(program, " \t")
	isPython := strings.HasPrefix(filepath.Base(program), "py")
	if kernelCanRead || !isPython {
		return line
	}
	return "#!/bin/sh\n'''exec' " + strings.TrimSpace(shellword.Quote(program)+" "+args) + " \"$0\" \"$@\"\n' '''"
}

package instructions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/text"
)

var (
	// importMark matches @path at the start of a word, or else a code span or a comment, in which it is only text. A path may have "\ " for a space.
	importMark = text.Regexp("`[^`]*`|<!--.*?-->|" + `(?:^|[^A-Za-z0-9./\\-])@((?:\\ |[^\s\pZ。、，）` + "`])+)")
	fenceLine  = text.Regexp("^\\s*(?:```|~~~)")
)

// withImports returns the source of the file at path. An import on a line of its own is replaced by
// the file that it names, and one in a list or a sentence adds that file to those that are mentioned.
func (l *loader) withImports(path, source string, hops int) string {
	lines := strings.Split(source, "\n")
	fenced := false
	for i, line := range lines {
		if fenceLine().MatchString(line) {
			fenced = !fenced
		}
		if fenced || !strings.Contains(line, "@") {
			continue
		}
		for _, match := range importMark().FindAllStringSubmatch(line, -1) {
			target := l.importTarget(path, strings.TrimRight(match[1], `.,;:!?)]*_"`), hops)
			if target == "" {
				continue
			}
			imported := l.file(target, hops+1)
			if strings.TrimSpace(line) == "@"+match[1] {
				lines[i] = imported
			} else if imported != "" {
				l.mentioned = append(l.mentioned, "## "+l.fromTop(target)+"\n"+imported)
			}
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// importTarget returns the file that the file at path imports as name, or "". People and packages have such names too.
func (l *loader) importTarget(path, name string, hops int) string {
	name = strings.ReplaceAll(name, `\ `, " ")
	if file, _, hasSection := strings.Cut(name, ".md#"); hasSection {
		name = file + ".md"
	}
	target := filepath.Join(filepath.Dir(path), name)
	info, err := os.Lstat(target)
	switch {
	case filepath.IsAbs(name) && filepath.Ext(name) != ".md" && !isFile(name): // an alias in code, such as @/components/ui
	case strings.HasPrefix(name, "~/") || filepath.IsAbs(name):
		l.leaveOut(fmt.Errorf("%s imports %s; copy that into the project, and give a relative path", path, name))
	case err != nil && filepath.Ext(name) == ".md":
		l.leaveOut(fmt.Errorf("%s imports %s, which does not exist; the path starts from the importing file's folder", path, name))
	case err != nil || info.IsDir():
	case hops >= maxHops:
		l.leaveOut(fmt.Errorf("%s is more than %d imports deep; import it from an earlier file", target, maxHops))
	default:
		return target
	}
	return ""
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

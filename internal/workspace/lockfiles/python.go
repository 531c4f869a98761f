package lockfiles

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

var (
	// pep508 matches a requirement, and gives its name and its address, if it has one.
	pep508 = text.Regexp(`^(\w[\w.-]*)\s*(?:\[[\w\s,.-]*\])?\s*(?:@\s*(\S+)\s*|\(?\s*[<>=!~][\w\s<>=!~.,*+-]*\)?\s*)?(?:;[^\r\n]*)?$`)
	// separators are what a package's name may have in place of a hyphen.
	separators = text.Regexp(`[-_.]+`)
)

func normalName(name string) string { return strings.ToLower(separators().ReplaceAllString(name, "-")) }

// addPythonRequirement notes a requirement, and reports whether spec is one.
func (m *manifest) addPythonRequirement(spec string) bool {
	spec = strings.TrimSpace(spec)
	parts := pep508().FindStringSubmatch(spec)
	// pip would take the name of an archive for a file, and a word with a dash for an option.
	if parts == nil || archive().MatchString(parts[1]) || strings.Contains(spec, " -") {
		return false
	}
	m.requires = append(m.requires, requirement{name: normalName(parts[1]), spec: spec})
	if parts[2] != "" {
		m.addSource(parts[2])
	}
	return true
}

var (
	pipComment = text.Regexp(`(^|\s)#.*`)
	pipHash    = text.Regexp(`\s+--hash[= ]\S+`)
	pipInclude = text.Regexp(`^(?:-[rc]|--requirement|--constraint)[\s=]*([^\s:]+)$`)
	// pipFolder matches a package of the repository's own, which is not installed.
	pipFolder = text.Regexp(`^((-e|--editable)[\s=]*)?\.[^\s:]*$`)
)

func parseRequirements(_, content string) (manifest, error) {
	var m manifest
	if content == unreadable {
		return m, errors.New("it is not a regular file inside the repository")
	}
	joined := strings.NewReplacer("\ufeff", "", "\\\r\n", " ", "\\\n", " ").Replace(content)
	for line := range strings.Lines(joined) {
		line = pipComment().ReplaceAllString(line, "")
		line = strings.TrimSpace(pipHash().ReplaceAllString(line, ""))
		include := pipInclude().FindStringSubmatch(line)
		switch {
		case line == "", pipFolder().MatchString(line):
			continue
		case include != nil:
			m.links = append(m.links, include[1])
		case strings.HasPrefix(line, "-"):
			m.addSetting(line)
		default:
			isRequirement := m.addPythonRequirement(line)
			if !isRequirement && address().MatchString(line) {
				m.addSource(line)
			}
		}
		m.declared = append(m.declared, line)
	}
	return m, nil
}

func parsePyproject(name, content string) (manifest, error) {
	leaves, err := leavesOf(name, content)
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	for _, l := range leaves {
		inPoetryGroup := l.under("tool.poetry.group") && l.key(4) == "dependencies"
		switch {
		case l.key(-1) == "include-group":
		case l.under("project.dependencies", "project.optional-dependencies", "dependency-groups", "tool.uv.dev-dependencies"):
			if !m.addPythonRequirement(l.value) && address().MatchString(l.value) {
				m.addSource(l.value)
			}
		case l.under("tool.uv.sources", "tool.poetry.dependencies", "tool.poetry.dev-dependencies"), inPoetryGroup:
			m.addPythonDetail(l)
		case l.under("tool.uv.workspace.members"):
			m.addLocal(l.value, "pyproject.toml")
		case l.under("project.name", "project.version", "project.requires-python", "project.dynamic", "tool.poetry.extras", "tool.poetry.group"):
		case l.under("tool.uv.workspace", "tool.uv.package", "tool.uv.default-groups", "tool.uv.conflicts", "tool.uv.environments"):
		case l.under("tool.uv.constraint-dependencies", "tool.uv.override-dependencies") && !strings.Contains(l.value, "@"):
		case l.under("tool.uv.build-backend"):
			continue
		case l.under("tool.uv", "tool.poetry.source", "tool.poetry.requires-plugins"):
			m.addSetting(l.String())
		default:
			continue
		}
		m.declared = append(m.declared, l.String())
	}
	document, _ := decode(name, content) // it has been decoded once
	m.addPoetryRequirements(tableAt(document, "tool", "poetry"))
	return m, nil
}

// addPythonDetail notes where uv or Poetry is told to get a package.
func (m *manifest) addPythonDetail(l leaf) {
	isName := strings.HasSuffix(l.key(-2), "dependencies")
	switch key := l.key(-1); {
	case isName:
	case key == "git", key == "url":
		m.addSource(l.value)
	case key == "path", key == "file":
		m.addLocal(l.value, "pyproject.toml")
	}
}

// addPoetryRequirements notes the requirements in Poetry's own tables, in pip's words.
func (m *manifest) addPoetryRequirements(poetry map[string]any) {
	tables := []map[string]any{tableAt(poetry, "dependencies"), tableAt(poetry, "dev-dependencies")}
	for _, group := range slices.Sorted(maps.Keys(tableAt(poetry, "group"))) {
		tables = append(tables, tableAt(poetry, "group", group, "dependencies"))
	}
	for _, table := range tables {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			_, isLocal := tableAt(table, name)["path"]
			if name != "python" && !isLocal {
				m.addPythonRequirement(poetryRequirement(name, table[name]))
			}
		}
	}
}

// poetryRequirement leaves out what pip has no words for. The lockfile then decides.
func poetryRequirement(name string, value any) string {
	details, ok := value.(map[string]any)
	if !ok {
		details = map[string]any{"version": value}
	}
	if extras, _ := details["extras"].([]any); len(extras) > 0 {
		name += strings.ReplaceAll(fmt.Sprint(extras), " ", ",")
	}
	version, _ := details["version"].(string)
	spec := name + pipRange(strings.TrimSpace(version))
	if markers, ok := details["markers"].(string); ok {
		return spec + " ; " + markers
	}
	if platform, ok := details["platform"].(string); ok {
		return spec + " ; sys_platform == " + strconv.Quote(platform)
	}
	return spec
}

var poetryRange = text.Regexp(`^([\^~]?)(\d[\w.*]*)$`)

// pipRange writes one of Poetry's ranges as pip does.
func pipRange(version string) string {
	m := poetryRange().FindStringSubmatch(version)
	switch {
	case m == nil && strings.ContainsAny(version, "|^"), version == "*":
		return ""
	case m == nil:
		return version
	case m[1] == "":
		return "==" + version
	}
	// A tilde holds the first two numbers, and a caret all as far as the first that is not 0.
	numbers := strings.Split(m[2], ".")
	held := 2
	if m[1] == "^" {
		held = slices.IndexFunc(numbers, func(n string) bool { return n != "0" }) + 1
	}
	if held == 0 || held > len(numbers) {
		held = len(numbers)
	}
	return ">=" + m[2] + ",==" + strings.Join(numbers[:held], ".") + ".*"
}

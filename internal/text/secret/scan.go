package secret

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

var (
	// assignment matches a name, a sign and a value, as scripts and most formats of settings write them.
	assignment = lazily(`([A-Za-z_][\w.-]*)["']?\]?(\s*(?:=>|:=|[=:])\s*)(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;&,]+))`)
	// otherAssignment matches those of fish, csh, PHP and XML, and a command's option.
	otherAssignment = lazily(`(?:\b(?:set(?: +-\w+)*|setenv) +(\w+) +|define\(['"](\w+)['"], *|--([\w-]+) +)(?:"([^"]*)"|'([^']*)'|([^\s;-]\S*))|<([\w.-]+)>([^<]+)</`)
	netrcPassword   = lazily(`\bpassword\s+(\S+)`)
	// passwordOption matches the short options by which well-known programs take a password.
	passwordOption = lazily(`\b(?:(?:mysql|mariadb)[^|;&]*? (-p)|sshpass +(-p *)|(?:mongo|docker login)[^|;&]*? (-p +)|redis-cli[^|;&]*? (-a +)` +
		`|curl[^|;&]*? ((?:-u *|--user +)["']?[^\s:]+:))(?:"([^"\s]+)"|'([^'\s]+)'|([^\s"';]+))`)
	// codeFile matches the names of programs and their backups, in which an unquoted value is an expression.
	codeFile   = lazily(`\.(py|rb|php|go|rs|java|kt|cs|swift|[cm]?[jt]sx?|c|cc|cpp|h|exs?|lua|pl)($|[.~])`)
	privateKey = lazily(`(?s)PRIVATE KEY( BLOCK)?-----(.*?)(-----END|$)`)
)

// InFile returns the values in a file's content that look like secrets, by their names or their form.
// In a file that is kept for secrets, which isPrivate says, any value that looks generated counts too.
func InFile(name, content string, isPrivate bool) []string {
	name = path.Base(name)
	s := scan{isCode: codeFile().MatchString(name), isPrivate: isPrivate}
	s.addPrivateKeys(content)
	if only := strings.TrimSpace(content); isPrivate && !strings.ContainsAny(only, " \n:") && !strings.Contains(strings.TrimRight(only, "="), "=") {
		s.add(assigned("TOKEN", only, "")...)
	}
	if strings.HasSuffix(name, "netrc") {
		for _, m := range netrcPassword().FindAllStringSubmatch(content, -1) {
			s.add(assigned("PASSWORD", m[1], m[0])...)
		}
	}
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		s.add(selfEvident(line)...)
		s.addAssignments(line, 0)
		s.addOtherAssignments(line)
		s.addPasswordOptions(line)
		if fields := strings.SplitN(line, ":", 5); name == ".pgpass" && len(fields) == 5 {
			s.add(assigned("PASSWORD", fields[4], line)...)
		}
	}
	return Usable(s.found)
}

type scan struct {
	isCode, isPrivate bool
	found             []string
}

func (s *scan) add(secrets ...string) { s.found = append(s.found, secrets...) }

// addPrivateKeys adds each line of a key by itself, since tools number and indent lines.
func (s *scan) addPrivateKeys(content string) {
	if !strings.Contains(content, "PRIVATE KEY") {
		return
	}
	for _, m := range privateKey().FindAllStringSubmatch(content, -1) {
		lines := strings.Fields(strings.ReplaceAll(m[2], `\n`, "\n"))
		s.add(slices.DeleteFunc(lines, func(line string) bool { return len(line) <= maxPhrase || !keyAlphabet().MatchString(line) })...)
	}
}

// addAssignments scans a whole line at depth 0. Its values may hold assignments themselves, as a connection string does.
func (s *scan) addAssignments(text string, depth int) {
	const maxDepth = 4
	if depth > maxDepth || !strings.ContainsAny(text, "=:") {
		return
	}
	for _, m := range assignment().FindAllStringSubmatch(text, -1) {
		written, name, sign, bare := m[0], m[1], m[2], m[5]
		value := cmp.Or(m[3], m[4], bare)
		isScoped := sign == ":" && bare != "" // as in host:port
		if !isScoped && (bare == "" || !s.isCode) {
			s.addValue(name, value, written)
		}
		// In a file of settings, an unquoted value may go on to the end of its line.
		if rest, startsLine := strings.CutPrefix(text, written); startsLine && depth == 0 && bare != "" && !isScoped && !s.isCode {
			rest, _, _ = strings.Cut(rest, " #")
			value += rest
			s.addValue(name, value, written+rest)
		}
		s.addAssignments(value, depth+1)
	}
}

func (s *scan) addValue(name, value, written string) {
	s.add(assigned(name, value, written)...)
	if s.isPrivate && looksRandom(value) && !pathForm().MatchString(value) && !commitID().MatchString(value) {
		s.add(value)
	}
}

func (s *scan) addOtherAssignments(line string) {
	if !slices.ContainsFunc([]string{"set", "define(", "--", "</"}, func(sign string) bool { return strings.Contains(line, sign) }) {
		return
	}
	for _, m := range otherAssignment().FindAllStringSubmatch(line, -1) {
		s.addValue(cmp.Or(m[1], m[2], m[3], m[7]), cmp.Or(m[4], m[5], m[6], m[8]), m[0])
	}
}

func (s *scan) addPasswordOptions(line string) {
	if !strings.Contains(line, " -") {
		return
	}
	for _, m := range passwordOption().FindAllStringSubmatch(line, -1) {
		written := m[0][strings.LastIndex(m[0], " "+cmp.Or(m[1:6]...)):]
		s.add(assigned("PASSWORD", cmp.Or(m[6:]...), written)...)
	}
}

package shellrule

import (
	"path"
	"slices"
	"strings"
)

// Uncovered returns ok if allow covers the whole line. Otherwise it returns the first part that
// no rule allows, as the line spells it.
//
// A word that is not literal is matched only by a rule's final wildcard, and never as a command's
// name. An assignment, and a redirection that may write a file or open a socket, need a rule that
// spells them out. Syntax that can run a variable's content, such as $((x)), needs plain bash.
// A cd into a folder below the current one needs no rule.
func (l *Line) Uncovered(allow []Rule) (part string, ok bool) {
	if slices.ContainsFunc(allow, func(r Rule) bool { return r.all }) {
		return "", true
	}
	for _, c := range l.commands {
		if part, ok := c.uncovered(allow); !ok {
			return part, false
		}
	}
	return "", true
}

func (c command) uncovered(allow []Rule) (part string, ok bool) {
	if c.indescribable() {
		return c.source, false
	}
	var granted Rule
	for _, r := range allow {
		if r.appliesTo(c) {
			granted.words = append(granted.words, r.words...)
			granted.assigns = append(granted.assigns, r.assigns...)
			granted.redirects = append(granted.redirects, r.redirects...)
		}
	}
	for _, a := range c.assigns {
		if !slices.ContainsFunc(granted.assigns, a.coveredBy) {
			return a.source, false
		}
	}
	if c.needsRule() && len(granted.words) == 0 {
		return c.source, false
	}
	for _, to := range c.redirects {
		if to.needsRule() && !slices.ContainsFunc(granted.redirects, to.coveredBy) {
			return to.source, false
		}
	}
	return "", true
}

// indescribable reports whether only plain bash allows c.
func (c command) indescribable() bool { return c.opaque || c.unknownProgram() }

// unknownProgram reports whether c's name is known only when it runs.
func (c command) unknownProgram() bool { return len(c.words) > 0 && !literal(c.words[0]) }

// needsRule reports whether c has words, and is more than a cd into a folder below.
func (c command) needsRule() bool {
	if len(c.words) != 2 || c.words[0] != "cd" {
		return len(c.words) > 0
	}
	return !staysBelow(c.words[1])
}

// staysBelow reports whether a cd to dir surely leads to the current folder or one below it.
func staysBelow(dir string) bool {
	if dir == "" || !literal(dir) {
		return false
	}
	startsElsewhere := path.IsAbs(dir) || dir[0] == '-' || dir[0] == '~'
	mayBeWindowsPath := strings.ContainsAny(dir, `\:`)
	climbs := slices.Contains(strings.Split(dir, "/"), "..")
	return !startsElsewhere && !mayBeWindowsPath && !climbs
}

// appliesTo reports whether c has everything that r spells out.
func (r Rule) appliesTo(c command) bool {
	for _, pattern := range r.assigns {
		if !slices.ContainsFunc(c.assigns, func(a assign) bool { return a.coveredBy(pattern) }) {
			return false
		}
	}
	for _, pattern := range r.redirects {
		if !slices.ContainsFunc(c.redirects, func(to redirect) bool { return to.coveredBy(pattern) }) {
			return false
		}
	}
	if len(r.words) == 0 {
		return true
	}
	return len(c.words) > 0 && matchWords(covers, r.words, c.words)
}

func (a assign) coveredBy(pattern string) bool { return covers(pattern, a.text) }

// coveredBy lets a rule that may overwrite a file also append to it.
func (r redirect) coveredBy(pattern redirect) bool {
	return strings.HasPrefix(r.op, pattern.op) && covers(pattern.target, r.target)
}

// Matching returns the first of rules that may describe something that the line does, and that part
// of the line. It sees through quoting, paths, assignments, redirections, wrappers such as env, xargs
// and find -exec, scripts given to sh or eval, and git's global options. A word that is not literal
// matches whatever it could become, and a command whose name is not literal matches every rule.
func (l *Line) Matching(rules []Rule) (rule Rule, part string, found bool) {
	// Prefer a rule that the line names to one that it only might reach.
	for _, r := range rules {
		if part, found := l.matching(r); found {
			return r, part, true
		}
	}
	for _, c := range l.reached {
		if c.unknownProgram() {
			if i := slices.IndexFunc(rules, func(r Rule) bool { return !r.empty() }); i >= 0 {
				return rules[i], c.source, true
			}
		}
	}
	return Rule{}, "", false
}

// matching looks for each piece of r anywhere in the line, since an export or a redirection of a
// block reaches other commands than its own.
func (l *Line) matching(r Rule) (part string, found bool) {
	if r.all {
		return l.source, true
	}
	for _, pattern := range r.assigns {
		part, found = l.first(func(c command) (string, bool) { return c.setting(pattern) })
		if !found {
			return "", false
		}
	}
	for _, pattern := range r.redirects {
		part, found = l.first(func(c command) (string, bool) { return c.opening(pattern) })
		if !found {
			return "", false
		}
	}
	if len(r.words) == 0 {
		return part, found
	}
	bare := byProgram(r.words)
	return l.first(func(c command) (string, bool) {
		if len(c.words) == 0 || c.unknownProgram() {
			return "", false
		}
		return c.source, matchWords(overlap, r.words, c.words) || matchWords(overlap, bare, byProgram(c.words))
	})
}

func (l *Line) first(match func(command) (string, bool)) (part string, found bool) {
	for _, c := range l.reached {
		if part, found := match(c); found {
			return part, true
		}
	}
	return "", false
}

// byProgram returns words with the bare name of the program in place of the first.
func byProgram(words []string) []string { return append([]string{program(words[0])}, words[1:]...) }

// setting returns the first assignment of c that may match pattern.
func (c command) setting(pattern string) (part string, found bool) {
	for _, a := range c.assigns {
		if overlap(pattern, strings.Replace(a.text, "+=", "="+anyText, 1)) || overlap(pattern, a.text) {
			return a.source, true
		}
	}
	return "", false
}

// opening returns the first redirection of c that may match pattern.
func (c command) opening(pattern redirect) (part string, found bool) {
	for _, to := range c.redirects {
		// A socket is open both ways, whichever way the arrow points.
		bothSockets := maybeSocket(known(to.target)) && maybeSocket(known(pattern.target))
		sameWay := to.op[0] == pattern.op[0] || bothSockets
		if sameWay && overlap(pattern.target, to.target) {
			return to.source, true
		}
	}
	return "", false
}

// Asking is [Line.Matching] for rules that ask. It passes over what an allow rule
// covers that is no wider than the ask rule, so that a rule can make an exception to another.
func (l *Line) Asking(ask, allow []Rule) (rule Rule, part string, found bool) {
	for _, askRule := range ask {
		if askRule.all {
			if part, ok := l.Uncovered(allow); !ok {
				return askRule, part, true
			}
			continue
		}
		exceptions := slices.DeleteFunc(slices.Clone(allow), func(r Rule) bool { return !r.within(askRule) })
		excepted := func(c command) bool {
			_, covered := c.asSeenBy(askRule).uncovered(exceptions)
			return covered && len(exceptions) > 0
		}
		rest := Line{source: l.source, reached: slices.DeleteFunc(slices.Clone(l.reached), excepted)}
		if rule, part, found := rest.Matching([]Rule{askRule}); found {
			return rule, part, true
		}
	}
	return Rule{}, "", false
}

// within reports whether other describes all that r does.
func (r Rule) within(other Rule) bool {
	asCommand := command{words: r.words, redirects: r.redirects}
	for _, a := range r.assigns {
		asCommand.assigns = append(asCommand.assigns, assign{text: a})
	}
	return r.source == other.source || (!r.all && other.appliesTo(asCommand))
}

// asSeenBy drops the kinds of part on which r is silent.
func (c command) asSeenBy(r Rule) command {
	if len(r.words) == 0 && !c.indescribable() {
		c.words = nil
	}
	if len(r.assigns) == 0 {
		c.assigns = nil
	}
	if len(r.redirects) == 0 {
		c.redirects = nil
	}
	return c
}

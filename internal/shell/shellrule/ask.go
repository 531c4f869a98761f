package shellrule

import "slices"

// Asking is [Line.Matching] for rules that ask. It passes over what an allow rule
// covers that is no wider than the ask rule, so that a rule can make an exception to another.
func (l *Line) Asking(ask, allow []Rule) (rule Rule, part string, found bool) {
	for _, k := range ask {
		if k.all {
			if part, ok := l.Uncovered(allow); !ok {
				return k, part, true
			}
			continue
		}
		exceptions := slices.DeleteFunc(slices.Clone(allow), func(a Rule) bool { return !a.within(k) })
		rest := Line{source: l.source, reached: slices.DeleteFunc(slices.Clone(l.reached), func(c command) bool {
			_, covered := c.asSeenBy(k).uncovered(exceptions)
			return covered && len(exceptions) > 0
		})}
		if rule, part, found := rest.Matching([]Rule{k}); found {
			return rule, part, true
		}
	}
	return Rule{}, "", false
}

// within reports whether other describes all that r does.
func (r Rule) within(other Rule) bool {
	as := command{words: r.words, redirects: r.redirects}
	for _, a := range r.assigns {
		as.assigns = append(as.assigns, assign{text: a})
	}
	return r.source == other.source || !r.all && other.appliesTo(as)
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

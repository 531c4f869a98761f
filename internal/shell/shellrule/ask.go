package shellrule

import "slices"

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

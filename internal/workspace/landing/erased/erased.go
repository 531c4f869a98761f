// Package erased finds what a repair has taken out of others' work without meaning to, and puts it back.
package erased

import (
	"slices"
	"sort"
	"strings"

	"github.com/muster/muster/internal/text/linediff"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// File is the texts of one file.
type File struct {
	// Base is what the worker began with, Others is Base with all that others have done since, and Repair is what the worker hands in.
	Base, Others, Repair string
	// Disputed reports whether the worker has been asked to decide about a line.
	Disputed func(line string) bool
	// MayReplace says that the worker had a reason to rewrite others' lines, such as a failing test.
	MayReplace bool
	// Own says that Others has the worker's own earlier lines. It may well mean to drop those, so they are only marked.
	Own bool
}

// Result is the repair with others' work in it.
type Result struct {
	Text string
	// Restored are the lines whose addition or removal was made again, since the repair had Base's text in their place.
	Restored []string
	// Marked are the lines that stand between conflict markers, since the repair has something new in their place.
	Marked []string
}

// comparison is a [File] in lines.
type comparison struct {
	File
	base, others, repair []string
	// own are the hunks from base to repair.
	own []linediff.Hunk
	// lacking says how many more times others has a line than repair, and lackingText the same without the space around it.
	lacking, lackingText map[string]int
	// replaced says for each line of others whether repair has a line of its own for it.
	replaced []bool
}

// Restore returns f's repair, with the changes of others that it has undone.
func Restore(f File) Result {
	c := compare(f)
	var result Result
	var text []string
	copied := 0 // the lines of the repair that text has
	for _, h := range linediff.Hunks(c.base, c.others) {
		added := c.others[h.ReplStart:h.ReplEnd]
		removed := c.base[h.Start:h.End]
		end, touched := c.locate(h)
		end = max(end, copied)
		undone := !touched && c.isUndone(added, removed)
		if undone && !f.Own {
			text = append(text, c.repair[copied:end-len(removed)]...)
			text = append(text, added...)
			copied = end
			result.Restored = append(append(result.Restored, removed...), added...)
			continue
		}
		if missing := c.missing(h, f.MayReplace && !undone); len(missing) > 0 {
			text = append(text, c.repair[copied:end]...)
			text = appendConflict(text, missing, f.Own)
			copied = end
			result.Marked = append(result.Marked, missing...)
		}
	}
	result.Text = strings.Join(append(text, c.repair[copied:]...), "")
	return result
}

func compare(f File) *comparison {
	c := &comparison{
		File:        f,
		base:        slices.Collect(strings.Lines(f.Base)),
		others:      slices.Collect(strings.Lines(f.Others)),
		repair:      slices.Collect(strings.Lines(f.Repair)),
		lacking:     map[string]int{},
		lackingText: map[string]int{},
	}
	c.own = linediff.Hunks(c.base, c.repair)
	for _, line := range c.others {
		c.lacking[line]++
		c.lackingText[strings.TrimSpace(line)]++
	}
	for _, line := range c.repair {
		c.lacking[line]--
		c.lackingText[strings.TrimSpace(line)]--
	}
	c.replaced = make([]bool, len(c.others))
	for _, h := range linediff.Hunks(c.others, c.repair) {
		for i := h.Start; i < h.End; i++ {
			c.replaced[i] = h.ReplEnd-h.ReplStart >= h.End-h.Start
		}
	}
	return c
}

// locate returns where the place of h ends in the repair, and whether the repair differs from the base there or next to it.
func (c *comparison) locate(h linediff.Hunk) (end int, touched bool) {
	after := sort.Search(len(c.own), func(i int) bool { return c.own[i].Start > h.End })
	if after == 0 {
		return h.End, false
	}
	last := c.own[after-1]
	return last.ReplEnd + max(h.End-last.End, 0), last.End >= h.Start
}

// isUndone reports whether the repair lacks most of a change. If it lacks less, it has the change in another place.
func (c *comparison) isUndone(added, removed []string) bool {
	undone := 0
	total := 0
	count := func(lines []string, sign int) {
		for _, line := range lines {
			if isBlank(line) {
				continue
			}
			total++
			if sign*c.lacking[line] > 0 && !c.Disputed(line) {
				undone++
			}
		}
	}
	count(added, 1)
	count(removed, -1)
	return undone > 0 && 2*undone >= total
}

// missing returns the lines that h adds and the repair lacks, for no known reason.
func (c *comparison) missing(h linediff.Hunk, mayReplace bool) (lines []string) {
	for i := h.ReplStart; i < h.ReplEnd; i++ {
		line := c.others[i]
		excused := isBlank(line) || c.Disputed(line) || mayReplace && c.replaced[i]
		if !excused && c.lackingText[strings.TrimSpace(line)] > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// appendConflict appends a conflict in which only one side has lines, which is the worker's if own is set.
func appendConflict(text, lines []string, own bool) []string {
	sides := slices.Concat(lines, []string{gitstore.Divider})
	if own {
		sides = slices.Concat([]string{gitstore.Divider}, lines)
	}
	lineEnd := "\n"
	if strings.HasSuffix(lines[0], "\r\n") {
		lineEnd = "\r\n"
	}
	if len(text) > 0 && !strings.HasSuffix(text[len(text)-1], "\n") {
		text = append(text, lineEnd)
	}
	for _, line := range slices.Concat([]string{gitstore.OthersMarker}, sides, []string{gitstore.YoursMarker}) {
		text = append(text, strings.TrimRight(line, "\r\n")+lineEnd)
	}
	return text
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

package tools

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/linediff"
	"github.com/muster/muster/workers"
)

// What an agent has seen of a file is taken from its conversation, and not from what the tools sent. So a line counts
// however it got there, and does not if it was cut, redacted or dropped on the way, or has since left in a compaction.

// mayReplace refuses to replace a file that holds anything which the agent has not seen.
func (v *view) mayReplace(f file) error {
	if v.seen.stale(f.rel, f.stamp) {
		return faultf(faultStale,
			"%s has changed since you last read it, and writing would lose that change. Read it again, then retry.", f.shown)
	}
	if v.config.Conversation == nil {
		return nil
	}
	format, err := text.FormatOf(f.data)
	if err != nil || f.large {
		return faultf(faultUnseen, "%s is binary or too large to show, so what it holds would be lost unseen. "+
			"If that is meant, remove it with a command first.", f.shown)
	}
	doc := format.Decode(f.data)
	lines := splitLines(doc)
	missing := v.unseenLines(f, lines)
	if len(missing) == 0 {
		return nil
	}
	first := missing[0]
	last := missing[len(missing)-1]
	advice := fmt.Sprintf("Read it with offset=%d and retry in a later reply, or use edit.", first+1)
	switch {
	case strings.EqualFold(path.Ext(f.rel), ".ipynb"):
		advice = "Use edit, which keeps the rest of a notebook."
	case !strings.Contains(v.config.Redact(doc), lines[first]):
		advice = fmt.Sprintf("Line %d holds a key, which is never shown. Use edit, on text that leaves it out.", first+1)
	case len(lines[first]) > maxLineBytes:
		advice = fmt.Sprintf("Line %d is long: read all of it, starting with offset=%[1]d and limit=1, or use edit.", first+1)
	}
	return faultf(faultUnseen, "%s exists, and what you have not seen of it would be lost: this conversation lacks lines %d-%d of %d. %s",
		f.shown, first+1, last+1, len(lines), advice)
}

// unseenLines returns the indexes of those lines of f that the agent has neither been shown nor written.
func (v *view) unseenLines(f file, lines []string) []int {
	if len(lines) == 0 {
		return nil
	}
	k := v.knowledgeOf(f)
	// Lines that are still where they were shown come first, so that the right ones are left over.
	var moved []int
	for i, line := range lines {
		if !k.takeAt(i+1, line) {
			moved = append(moved, i)
		}
	}
	return slices.DeleteFunc(moved, func(i int) bool { return k.take(lines[i]) })
}

// A knowledge is what a conversation holds of one file. Each line that it shows accounts for one of the file's.
type knowledge struct {
	// numbered has the different texts that were shown under each line number.
	numbered map[int][]string
	// count says how often each line is there, without the white space around it.
	count map[string]int
	// own has the digests of the lines that the agent wrote.
	own map[string]bool
}

func (v *view) knowledgeOf(f file) knowledge {
	k := knowledge{numbered: map[int][]string{}, count: map[string]int{}, own: map[string]bool{}}
	about := map[string]bool{} // by the id of a call
	for _, m := range v.config.Conversation() {
		for _, call := range m.Calls {
			var in struct{ Path, Command string }
			_ = json.Unmarshal(call.Args, &in) // a call with other arguments names no file
			given, _ := v.project.relative(in.Path)
			about[call.ID] = given == f.rel || given == f.shown || f.namedIn(in.Command)
			if about[call.ID] {
				k.add(in.Command) // it may have written the file from a here-document
			}
			digests := v.seen.last(ownKey(f.rel, call.ID))
			if digests != "" && !strings.Contains(string(call.Args), workers.TrimmedMark) {
				for digest := range strings.FieldsSeq(string(digests)) {
					k.own[digest] = true
				}
			}
		}
		if m.Role == workers.RoleUser && f.namedIn(m.Text) || m.Role == workers.RoleTool && about[m.CallID] {
			k.add(m.Text)
		}
	}
	return k
}

func (f file) namedIn(s string) bool {
	for _, name := range []string{f.rel, f.shown} {
		if replacePath(s, name, "") != s {
			return true
		}
	}
	return false
}

func (k knowledge) add(message string) {
	for _, line := range splitLines(message) {
		k.count[strings.TrimSpace(line)]++ // a number at its start may be the file's own
		prefix, rest, _ := strings.Cut(line, "\t")
		n, err := strconv.Atoi(strings.TrimSpace(prefix))
		if err == nil && !slices.Contains(k.numbered[n], rest) {
			k.numbered[n] = append(k.numbered[n], rest)
			k.count[strings.TrimSpace(rest)]++
		}
	}
}

// takeAt reports whether line was shown with the number n, whole or in pieces.
func (k knowledge) takeAt(n int, line string) bool {
	if slices.Contains(k.numbered[n], line) {
		k.count[strings.TrimSpace(line)]--
		return true
	}
	return len(line) > maxLineBytes && spell(k.numbered[n], line)
}

// take reports whether line was shown anywhere, or is the agent's own.
func (k knowledge) take(line string) bool {
	line = strings.TrimSpace(line)
	if line == "" || k.own[digestOf(line)] {
		return true
	}
	k.count[line]--
	if k.count[line] >= 0 {
		return true
	}
	first, rest, isSplit := strings.Cut(line, "\r") // an attached file shows a lone CR as a line end
	return isSplit && k.take(first) && k.take(rest)
}

// cutNotice ends a piece of a long line, and says how many bytes follow.
var cutNotice = text.Regexp(`… \[(\d+) more bytes[^\]]*\]$`)

// spell reports whether the pieces that read showed of a long line cover all of it.
func spell(pieces []string, line string) bool {
	covered := 0
	for range pieces {
		for _, piece := range pieces {
			end := len(line)
			if m := cutNotice().FindStringSubmatch(piece); m != nil {
				following, _ := strconv.Atoi(m[1]) // it is digits
				end -= following
				piece = strings.TrimSuffix(piece, m[0])
			}
			if end > covered && end-len(piece) <= covered && strings.HasSuffix(line[:end], piece) {
				covered = end
			}
		}
	}
	return covered == len(line)
}

// noteOwn records the lines that this call wrote into f. One that takes the place of an unseen line
// does not count, since an edit may have changed only a part of it.
func (v *view) noteOwn(f file, data []byte) {
	if v.config.Conversation == nil || f.large {
		return
	}
	before := splitLines(textOf(f.data))
	after := splitLines(textOf(data))
	missing := v.unseenLines(f, before)
	var digests []string
	for _, h := range linediff.Hunks(before, after) {
		next, _ := slices.BinarySearch(missing, h.Start)
		if next < len(missing) && missing[next] < h.End {
			continue
		}
		for _, line := range after[h.ReplStart:h.ReplEnd] {
			digests = append(digests, digestOf(strings.TrimSpace(line)))
		}
	}
	v.seen.record(ownKey(f.rel, v.call), stamp(strings.Join(digests, " ")))
}

// ownKey is the ledger's key for the lines that one call wrote into a file. No path has a NUL in it.
func ownKey(rel, callID string) string { return rel + "\x00" + callID }

func digestOf(line string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(line)) // a hash does not fail
	return strconv.FormatUint(h.Sum64(), 36)
}

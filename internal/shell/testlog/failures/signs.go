package failures

import (
	"bytes"
	"strings"
)

// A rank is what a line says of failure. The lower ranks are shown first.
type rank int

const (
	assertion rank = iota // a runner's account of a failed test
	crash                 // a compiler's error, a traceback or a panic
	verdict               // a runner's bare word that a test failed
	mention               // a word such as "error", which may be a passing test's log
	plain
	passing // a runner's line for a test that started or did not fail

	ranks = plain // how many ranks there are that show a failure
)

// signs are matched against a line's shape, in which every number but 0 is 1. A sign that begins with ^
// must start the line, and settles its rank. Regular expressions would be many times slower.
var signs = indexSigns(map[rank][]string{
	assertion: {
		"--- FAIL: ", "^FAIL ", "^FAIL: ", "^FAILED ", "^FAILED: ", "^not ok", "^E   ", "^● ", "^test at ", " stdout ----",
		":1: Failure", "<<< FAILURE!", "<<< ERROR!", "AssertionError", "AssertionFailedError", "Assertion failed", "Assertion `",
	},
	crash: {
		"^panic: ", "^fatal error: ", "^fatal: ", "^error: ", "^error[", "^Traceback (most", "^Exception in thread", "^Caused by: ",
		"^e: ", "^CMake Error", "^WARNING: DATA RACE", "^1:1  error ", " panicked at ", "Segmentation fault", "Sanitizer: ",
		"1: error", "1: fatal error", "): error ", " - error TS", ".go:1:1: ", ".java:[1,1] ", ".py:1:1: ", "undefined reference to",
	},
	verdict: {
		"^FAIL\t", "^✖ ", "^✕ ", "^× ", "^✗ ", "^1) ", "^[  FAILED  ]", " FAILED", "... FAIL", "... ERROR",
		"***Failed", "***Exception", "***Timeout",
	},
	mention: {"error", "Error", "ERROR", "fail", "Fail", "FAIL", "fatal", "Fatal", "FATAL", "Exception", "panic"},
	plain:   {"^● Console", "^[WARNING]", "^warning"},
	passing: {
		"^=== RUN ", "^=== PAUSE ", "^=== CONT ", "^=== NAME ", "^--- PASS: ", "^--- SKIP: ", "^ok 1", "^ok - ", "^ok  \t", "^?   \t",
		"^PASS", "^SKIP", "^XFAIL", "^# Subtest: ", "^✓ ", "^✔ ", "^√ ", "^▶ ", "^[ RUN ", "^[       OK ]", "^Start 1: ",
		"... ok", "... ignored", "... skipped", " PASSED", " SKIPPED", " XFAIL", "   Passed ",
	},
})

type sign struct {
	text string
	rank rank
}

// A signIndex lists signs by their first byte.
type signIndex struct {
	leading, anywhere [256][]sign
	// pairs says whether any sign that can be anywhere starts with two given bytes. Few places in a line pass this test.
	pairs [256][256]bool
}

func indexSigns(byRank map[rank][]string) *signIndex {
	index := new(signIndex)
	// The harmless ranks go first, since "● Console" has to be tried before "● ".
	for r := passing; r >= assertion; r-- {
		for _, text := range byRank[r] {
			if rest, ok := strings.CutPrefix(text, "^"); ok {
				index.leading[rest[0]] = append(index.leading[rest[0]], sign{rest, r})
				continue
			}
			index.anywhere[text[0]] = append(index.anywhere[text[0]], sign{text, r})
			index.pairs[text[0]][text[1]] = true
		}
	}
	return index
}

func (s sign) starts(b []byte) bool {
	return len(b) >= len(s.text) && string(b[:len(s.text)]) == s.text
}

// appendShape appends line without its indentation, and with each number but 0 replaced by 1.
func appendShape(shape []byte, line string) []byte {
	inNumber := false
	for _, c := range []byte(strings.TrimLeft(line, " \t")) {
		digit := c >= '0' && c <= '9'
		switch {
		case digit && inNumber:
			shape[len(shape)-1] = '1'
		case digit && c != '0':
			shape = append(shape, '1')
		default:
			shape = append(shape, c)
		}
		inNumber = digit
	}
	return shape
}

func rankOf(shape []byte) rank {
	if len(shape) == 0 {
		return plain
	}
	for _, s := range signs.leading[shape[0]] {
		if s.starts(shape) {
			return s.rank
		}
	}
	best := plain
	for i := range len(shape) - 1 {
		if !signs.pairs[shape[i]][shape[i+1]] {
			continue
		}
		for _, s := range signs.anywhere[shape[i]] {
			switch {
			case !s.starts(shape[i:]):
			case s.rank == passing:
				return passing
			case s.rank == mention && namesException(shape, i):
				best = min(best, crash)
			case s.rank < mention || isComplaint(shape[:i], shape[i:]):
				best = min(best, s.rank)
			}
		}
	}
	return best
}

// namesException reports whether the word at i ends the line's first word, as in "ValueError: no such key".
func namesException(shape []byte, i int) bool {
	named := bytes.HasPrefix(shape[i:], []byte("Error: ")) || bytes.HasPrefix(shape[i:], []byte("Exception: "))
	return named && bytes.IndexByte(shape[:i], ' ') < 0
}

// isComplaint reports whether the word with which rest starts tells of a failure.
// It does not if it is part of a name, as in error.go, or is counted as none, as in "0 failed" and "errors: 0".
func isComplaint(before, rest []byte) bool {
	if len(before) > 0 && (isWordByte(before[len(before)-1]) || bytes.ContainsAny(before[len(before)-1:], "./-")) {
		return false
	}
	end := 1
	for end < len(rest) && isWordByte(rest[end]) {
		end++
	}
	switch strings.ToLower(string(rest[:end])) {
	case "error", "errors", "fail", "fails", "failed", "failing", "failure", "failures", "fatal", "exception", "panic":
	default:
		return false
	}
	after := rest[end:]
	if len(after) > 1 && bytes.ContainsAny(after[:1], "./-") && isWordByte(after[1]) {
		return false
	}
	count := bytes.TrimLeft(after, ":= ")
	if len(count) > 0 && count[0] == '0' {
		return false
	}
	earlier := bytes.TrimSuffix(bytes.TrimRight(before, " "), []byte(" tests"))
	earlier = earlier[bytes.LastIndexAny(earlier, " (")+1:]
	return string(earlier) != "0" && !bytes.EqualFold(earlier, []byte("no"))
}

func isWordByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_'
}

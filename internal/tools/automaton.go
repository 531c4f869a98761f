package tools

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates keeps an automaton within 1 MB. An expression that needs more leaves its lines to the regexp engine.
const maxStates = 1000

// rowSize is the size of a row of an automaton's table, which has an entry for each byte.
const rowSize = 256

// The first states of an automaton. A state is the offset of its row in the table.
const (
	unbuilt   = 0 * rowSize // the entry has not been worked out yet
	possible  = 1 * rowSize // the line may match
	lineStart = 2 * rowSize
)

// An automaton is the prefilter of an expression that has no needles: a DFA over bytes, built as the text
// needs it. It errs on the side of a match: it takes every assertion but ^ to hold, and all bytes beyond ASCII to be alike.
type automaton struct {
	program *syntax.Prog
	// table has a row for each state, which gives the next state for each byte.
	table []uint32
	// sets are the instructions that each state stands for, and states finds a state by them.
	sets   [][]uint32
	states map[string]uint32
}

// newAutomaton returns nil if any line may match.
func newAutomaton(program *syntax.Prog) *automaton {
	a := &automaton{
		program: program,
		table:   make([]uint32, lineStart),
		sets:    make([][]uint32, lineStart/rowSize),
		states:  map[string]uint32{},
	}
	if a.state([]uint32{uint32(program.Start)}, true) == possible {
		return nil
	}
	return a
}

// index returns an offset in the first line from at on that may match, or len(b). A line must start at at.
func (a *automaton) index(b []byte, at int) int {
	state := uint32(lineStart)
	table := a.table
	for i, c := range b[at:] {
		next := table[state+uint32(c)]
		if next < lineStart {
			if next == unbuilt {
				next = a.follow(state, c)
				table = a.table
				table[state+uint32(c)] = next
			}
			if next == possible {
				return at + i
			}
		}
		state = next
	}
	return len(b)
}

// follow works out the state that comes after reading c.
func (a *automaton) follow(state uint32, c byte) uint32 {
	if c == '\n' {
		return lineStart
	}
	next := []uint32{uint32(a.program.Start)} // a match may begin anywhere
	for _, pc := range a.sets[state/rowSize] {
		inst := &a.program.Inst[pc]
		switch {
		case c < utf8.RuneSelf && inst.MatchRune(rune(c)):
			next = append(next, inst.Out)
		case c >= utf8.RuneSelf && mayMatchNonASCII(inst):
			next = append(next, inst.Out, pc) // the rune may have more bytes
		}
	}
	return a.state(next, false)
}

func mayMatchNonASCII(inst *syntax.Inst) bool {
	foldsCase := syntax.Flags(inst.Arg)&syntax.FoldCase != 0
	return foldsCase || slices.Max(inst.Rune) >= utf8.RuneSelf
}

// state returns the state for all the instructions that can be reached from todo without reading a byte.
func (a *automaton) state(todo []uint32, atLineStart bool) uint32 {
	var set []uint32
	seen := make([]bool, len(a.program.Inst))
	for len(todo) > 0 {
		pc := todo[0]
		todo = todo[1:]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return possible
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstEmptyWidth:
			needsLineStart := syntax.EmptyOp(inst.Arg)&(syntax.EmptyBeginLine|syntax.EmptyBeginText) != 0
			if atLineStart || !needsLineStart {
				todo = append(todo, inst.Out)
			}
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		default:
			if len(inst.Rune) > 0 {
				set = append(set, pc)
			}
		}
	}
	slices.Sort(set)
	key, _ := binary.Append(nil, binary.LittleEndian, set) // its size is fixed
	if state, ok := a.states[string(key)]; ok {
		return state
	}
	if len(a.sets) == maxStates {
		return possible
	}
	state := uint32(len(a.table))
	a.states[string(key)] = state
	a.sets = append(a.sets, set)
	a.table = append(a.table, make([]uint32, rowSize)...)
	return state
}

package workers

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

const (
	// warnAfter leaves room for the honest second and third attempt.
	warnAfter = 4
	// stopAfter gives a warned worker as many attempts again.
	stopAfter = 8
	// rememberedTurns is how many turns a symptom is remembered. It catches one that shows
	// every third turn, and forgives the scattered slips of a long task.
	rememberedTurns = 3 * stopAfter
)

type callHash [sha256.Size]byte

// symptom is one sign that a worker is making no progress.
type symptom struct {
	// habit completes "you keep ...".
	habit string
	// repeated is set for one call that comes again, and failing for a tool that gives one kind of error.
	repeated callHash
	failing  string
}

// The symptoms that belong to no one tool.
var (
	unknownTool = symptom{habit: "calling tools that are not available"}
	nothingNew  = symptom{habit: "repeating earlier calls"} // as in a long cycle
	noReply     = symptom{habit: "sending empty or cut-off replies"}
)

// watchdog detects a worker that is stuck in a loop. The zero value is ready.
//
// Progress clears the symptoms, so that running the same tests after each new edit is no loop.
type watchdog struct {
	turn  int
	seen  map[callHash]bool
	turns map[symptom][]int // the turns that showed each symptom
}

// observe takes one turn, and returns the habit for which to warn the worker or to stop it, if there is one.
// mayChange reports whether a tool's success may alter what a repeated call returns.
func (d *watchdog) observe(calls []Call, results []Result, mayChange func(tool string) bool) (warn, stop string) {
	if d.seen == nil {
		d.seen = map[callHash]bool{}
		d.turns = map[symptom][]int{}
	}
	d.turn++
	var shown []symptom
	anyNew := false
	for i, call := range calls {
		result := results[i]
		hash := hashCall(call)
		isNew := !d.seen[hash]
		d.seen[hash] = true
		anyNew = anyNew || isNew
		shown = append(shown, symptom{habit: "repeating the same " + call.Name + " call", repeated: hash})
		switch {
		case result.Fault == "unknown_tool":
			shown = append(shown, unknownTool)
		case result.Fault != "":
			habit := fmt.Sprintf("getting the same kind of error from %s (%s)", call.Name, result.Fault)
			shown = append(shown, symptom{habit: habit, failing: call.Name})
		case isNew && result.Changed:
			clear(d.turns)
		case isNew:
			d.forget(func(s symptom) bool {
				repeatMayDiffer := s.repeated != callHash{} && mayChange(call.Name)
				toolWorksAgain := s.failing == call.Name
				return repeatMayDiffer || toolWorksAgain
			})
		}
	}
	switch {
	case len(calls) == 0:
		shown = append(shown, noReply)
	case anyNew:
		delete(d.turns, nothingNew)
	default:
		shown = append(shown, nothingNew)
	}
	return d.count(shown)
}

// count notes this turn's symptoms, and returns the habit of the worst.
func (d *watchdog) count(shown []symptom) (warn, stop string) {
	expired := func(turn int) bool { return turn <= d.turn-rememberedTurns }
	d.forget(func(s symptom) bool { return expired(slices.Max(d.turns[s])) })
	for _, s := range shown {
		// A symptom counts once in a turn, however many calls show it.
		earlier := slices.DeleteFunc(d.turns[s], func(turn int) bool { return expired(turn) || turn == d.turn })
		d.turns[s] = append(earlier, d.turn)
		times := len(d.turns[s])
		if times >= stopAfter {
			return "", s.habit
		}
		if times == warnAfter && warn == "" {
			warn = s.habit
		}
	}
	return warn, ""
}

func (d *watchdog) forget(match func(symptom) bool) {
	maps.DeleteFunc(d.turns, func(s symptom, _ []int) bool { return match(s) })
}

// hashCall identifies a call whatever its spacing and key order.
func hashCall(c Call) callHash {
	args := []byte(c.Args)
	var value any
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.UseNumber() // long ids that differ in their last digits are one float64
	if json.Valid(args) && decoder.Decode(&value) == nil {
		args, _ = json.Marshal(value) // it was just decoded
	}
	return sha256.Sum256(append([]byte(c.Name+"\x00"), args...))
}

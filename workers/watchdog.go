package workers

import (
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

type alarm int

const (
	alarmNone alarm = iota
	alarmWarn
	alarmStop
)

type callHash [sha256.Size]byte

// symptom is one sign that a worker is making no progress.
type symptom struct {
	kind  symptomKind
	tool  string
	call  callHash // for sameCall
	fault string   // for sameFault
}

type symptomKind int

const (
	sameCall   symptomKind = iota // one call, again
	sameFault                     // one kind of error, whatever the arguments
	nothingNew                    // only calls made before, as in a long cycle
	noReply                       // an empty or cut reply
)

func (s symptom) String() string {
	switch s.kind {
	case sameCall:
		return fmt.Sprintf("repeating the same %s call", s.tool)
	case sameFault:
		if s.tool == "" {
			return "calling tools that are not available"
		}
		return fmt.Sprintf("getting the same kind of error from %s (%s)", s.tool, s.fault)
	case nothingNew:
		return "repeating earlier calls"
	default:
		return "sending empty or cut-off replies"
	}
}

// watchdog detects a worker that is stuck in a loop. The zero value is ready.
//
// Progress clears the symptoms, so that running the same tests after each new edit is no loop.
type watchdog struct {
	turn  int
	seen  map[callHash]bool
	turns map[symptom][]int // the turns that showed each symptom
}

// observe takes one turn and returns the worst symptom that it showed, with how bad that has become.
// mayChange reports whether a tool's success may alter what a repeated call returns.
func (d *watchdog) observe(calls []Call, results []Result, mayChange func(tool string) bool) (string, alarm) {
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
		shown = append(shown, symptom{kind: sameCall, tool: call.Name, call: hash})
		switch {
		case result.Fault == "unknown_tool":
			shown = append(shown, symptom{kind: sameFault})
		case result.Fault != "":
			shown = append(shown, symptom{kind: sameFault, tool: call.Name, fault: result.Fault})
		case isNew && result.Changed:
			clear(d.turns)
		case isNew:
			d.forget(func(s symptom) bool {
				repeatMayDiffer := s.kind == sameCall && mayChange(call.Name)
				toolWorksAgain := s.kind == sameFault && s.tool == call.Name
				return repeatMayDiffer || toolWorksAgain
			})
		}
	}
	switch {
	case len(calls) == 0:
		shown = append(shown, symptom{kind: noReply})
	case anyNew:
		delete(d.turns, symptom{kind: nothingNew})
	default:
		shown = append(shown, symptom{kind: nothingNew})
	}
	return d.count(shown)
}

// count notes this turn's symptoms, and returns the worst with its alarm.
func (d *watchdog) count(shown []symptom) (string, alarm) {
	expired := func(turn int) bool { return turn <= d.turn-rememberedTurns }
	d.forget(func(s symptom) bool { return expired(slices.Max(d.turns[s])) })
	worst := ""
	level := alarmNone
	for _, s := range shown {
		// A symptom counts once in a turn, however many calls show it.
		earlier := slices.DeleteFunc(d.turns[s], func(turn int) bool { return expired(turn) || turn == d.turn })
		d.turns[s] = append(earlier, d.turn)
		times := len(d.turns[s])
		if times >= stopAfter {
			return s.String(), alarmStop
		}
		if times == warnAfter && level == alarmNone {
			worst = s.String()
			level = alarmWarn
		}
	}
	return worst, level
}

func (d *watchdog) forget(match func(symptom) bool) {
	maps.DeleteFunc(d.turns, func(s symptom, _ []int) bool { return match(s) })
}

// hashCall identifies a call whatever its spacing and key order.
func hashCall(c Call) callHash {
	args := []byte(c.Args)
	var value any
	if json.Unmarshal(args, &value) == nil {
		if canonical, err := json.Marshal(value); err == nil {
			args = canonical
		}
	}
	return sha256.Sum256(append([]byte(c.Name+"\x00"), args...))
}

// Package acptest is an agent of the Agent Client Protocol that follows a script, for tests to run as a real process.
// The test binary is the program: its TestMain calls [ServeIfAsked] first, and [Script.Command] starts it.
package acptest

import (
	"encoding/base64"
	"encoding/json"
	"os"
)

// Flag makes a test binary an agent. The script follows it.
const Flag = "-acp-agent"

// Script says what the agent does. Its zero value answers every prompt with "Done.".
type Script struct {
	// Turns answer prompts. A prompt takes the first that fits it and that this process has not played.
	Turns []Turn
	// Before has steps to take before it answers a method, such as "initialize" or "session/load".
	Before map[string][]Step
	// Version is the protocol's version that it claims. 0 means 1.
	Version int
	// Load, Resume and Images are its capabilities. It takes up any session that it is asked for.
	Load, Resume, Images bool
	// Models and Efforts are offered as options. The first of each is the default.
	Models, Efforts []string
	// Log, if set, is a file to which it appends each line that it reads.
	Log string
}

// Turn is the answer to one prompt.
type Turn struct {
	// When is text that the prompt must hold.
	When  string
	Steps []Step
}

// Step is one thing that the agent does. Set one field, or one group of fields.
type Step struct {
	// Say is a chunk of its message. In it, $PROMPT, $SESSION, $MODEL and $EFFORT stand for those.
	Say string `json:",omitempty"`
	// Write is a file that it fills with Content, and Run is a line for sh. Each is a tool call.
	// With Ask it first asks permission, and fails the call if that is refused.
	Write, Content, Run string `json:",omitempty"`
	Ask                 bool   `json:",omitempty"`
	// Cost is reported as the session's total, in Currency or else in US dollars.
	Cost     float64 `json:",omitempty"`
	Currency string  `json:",omitempty"`
	// Update is the JSON of a session's update, and Permission that of a request's toolCall and options.
	// In both, $DIR stands for the session's folder.
	Update, Permission string `json:",omitempty"`
	// Stdout and Stderr are written as they are.
	Stdout, Stderr string `json:",omitempty"`
	// Times repeats the step. With [Forever] it is a flood.
	Times int `json:",omitempty"`

	// Stop ends the turn with this stop reason, and Result with this JSON.
	Stop, Result string `json:",omitempty"`
	// Error answers with this code, such as [SignIn], and Message.
	Error   int    `json:",omitempty"`
	Message string `json:",omitempty"`
	// Exit ends the process with this code, unless it is 0.
	Exit int `json:",omitempty"`
	// AwaitCancel is silent until the turn is cancelled. Hang never reads or writes again.
	AwaitCancel, Hang bool `json:",omitempty"`
}

const (
	// Forever is the [Step.Times] of a step that never ends.
	Forever = -1
	// SignIn is the [Step.Error] that asks the user to sign in.
	SignIn = -32000
)

// Command returns the program and the arguments that play s.
func (s Script) Command() []string {
	program, err := os.Executable()
	check(err)
	data, err := json.Marshal(s)
	check(err)
	// Base64 passes unchanged through YAML, shells and the expansion of variables.
	return []string{program, Flag, base64.RawURLEncoding.EncodeToString(data)}
}

// ServeIfAsked serves on standard input and output, and exits, if the arguments are those of [Script.Command].
func ServeIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != Flag {
		return
	}
	data, err := base64.RawURLEncoding.DecodeString(os.Args[2])
	check(err)
	var script Script
	check(json.Unmarshal(data, &script))
	serve(script)
	os.Exit(0)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

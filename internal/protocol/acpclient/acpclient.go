// Package acpclient drives another vendor's agent over the Agent Client Protocol, as an [orchestrator.Outsider].
package acpclient

import (
	"context"
	"io"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// ProtocolVersion is the one version that muster speaks.
const ProtocolVersion = acp.ProtocolVersionNumber

// Config says how to start an agent, and what it may do.
type Config struct {
	// Name is the program's, for messages.
	Name string
	// SignIn, if set, is a sentence that tells the user how to sign it in.
	SignIn string
	// Start starts the program, confined. ctx bounds only the start.
	Start func(ctx context.Context) (*Process, error)
	// Permit decides on what the program asks to do. A refusal has a reason, which the program hears with its next prompt.
	// It is called for one action at a time, on a goroutine of its own, and must return when ctx ends.
	Permit func(ctx context.Context, action Action) (allowed bool, reason string)
	// Model and Effort, if set, are chosen among the program's own options.
	Model, Effort string
	// Silence is the longest that it may send nothing while it owes an answer, or six times that in a tool call. 0 is the default.
	Silence time.Duration
	// Notify tells the user what could not be done as it was asked.
	Notify func(text string)
}

// Process is a program that has started.
type Process struct {
	// Dir is the project's folder as the program sees it.
	Dir            string
	Stdin          io.WriteCloser
	Stdout, Stderr io.Reader
	// Wait returns its exit code once it has ended. It is called once.
	Wait func() int
	// Kill ends it with all that it started, and frees the streams. It may be called more than once.
	Kill func() error
	// Hint, if set, returns a sentence that names the setting to change, if the sandbox is the likely cause of a failure with this output.
	Hint func(output string) string
}

// Action is a tool call for which the program asks permission.
type Action struct {
	// Kind and Title are as in [orchestrator.OutsideCall].
	Kind, Title string
	// Command is the shell line of an execute, and URL the address of a fetch. Each is "" if the program did not say.
	Command, URL string
	// RawTitle is the title of the request, whole and as it was sent. Some programs name a command only there.
	RawTitle string
	// Paths are relative to the project where they are in it, and otherwise absolute.
	Paths []string
}

package acpclient

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// Errors within this package are the rest of a sentence that begins with the program's name. [connection.explain] completes them.

const (
	checkCommand = "Check that the type's command starts an ACP agent, as `opencode acp` does"
	// codeSignIn is the protocol's error for a user who must sign in first.
	codeSignIn = -32000
)

var errDeaf = errors.New("does not read its standard input, so muster stopped it. If that happens again, update it")

func flood(limit int, what string) error {
	return fmt.Errorf("wrote over %d MB of %s, so muster stopped it. Turn down its logging, or give it a smaller task", limit>>20, what)
}

func needsSignIn(err error) bool {
	refusal, ok := errors.AsType[*acp.RequestError](err)
	return ok && refusal.Code == codeSignIn
}

// describe words an error of the protocol, whose cause is often only in its data.
func describe(err error) string {
	refusal, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return text.Clip(text.Printable(err.Error()), 2*excerptBytes)
	}
	words := cmp.Or(refusal.Message, fmt.Sprint("error ", refusal.Code))
	if len(refusal.Data) > len("null") {
		words += " " + string(refusal.Data)
	}
	return "answered: " + text.Clip(text.OneLine(text.Printable(words)), excerptBytes)
}

// explain makes err a [workers.ModelError] of the given kind, with the program's last output and the sandbox's hint.
func (c *connection) explain(err error, kind workers.ErrorKind) error {
	closedWithin(c.stderrEnded, 50*time.Millisecond) // Its last words may still be in the pipe.
	words := c.config.Name + " " + strings.TrimSuffix(describe(err), ".") + "."
	if needsSignIn(err) {
		kind = workers.KindAuth
		fix := cmp.Or(c.config.SignIn, "Run it by hand and sign in, and check that the type's sign_in or env names its credentials.")
		words = fmt.Sprintf("%s needs you to sign in. %s It %s", c.config.Name, fix, describe(err))
	}
	if kind == workers.KindUnavailable && c.config.SignIn != "" { // Not every agent says so with the protocol's code.
		words += "\nIt may need a sign-in. " + c.config.SignIn
	}
	stdout := c.noise.String()
	if !c.spoke && c.received == 0 {
		stdout = c.stdout.String() // A question such as "Continue? " ends no line.
	}
	if stdout != "" {
		words += "\nIts standard output had text that is not the protocol:\n" + stdout
	}
	stderr := c.stderr.String()
	if stderr != "" {
		words += "\nIts standard error ended with:\n" + stderr
	}
	if c.Hint != nil {
		words += "\n" + c.Hint(describe(err)+"\n"+stdout+"\n"+stderr)
	}
	return &workers.ModelError{Kind: kind, Message: strings.TrimSpace(words)}
}

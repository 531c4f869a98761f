package acpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// message is any message of JSON-RPC.
type message struct {
	Version string            `json:"jsonrpc"`
	ID      json.RawMessage   `json:"id,omitempty"`
	Method  string            `json:"method,omitempty"`
	Params  json.RawMessage   `json:"params,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *acp.RequestError `json:"error,omitempty"`
}

// connection exchanges messages with one process, a request at a time, and all on the caller's goroutine.
//
// It uses the SDK's types but not its Connection, which hangs up on a fast stream, blocks on a program
// that does not read, starts a goroutine for every request and logs to the terminal.
type connection struct {
	*running
	config Config
	limits limits
	// can, session and meter are what the program has said of itself.
	can     acp.AgentCapabilities
	session acp.SessionId
	meter   meter
	// turn is nil between turns, when what the program says is not shown.
	turn *turn

	lastID int
	// quiet is the clock of silence. It counts ticks, so that it stands still while muster itself is suspended.
	quiet time.Duration
	// received counts the bytes of messages since the last request.
	received int
	noise    tail
	// spoke says that the program has answered a request, and broken that it can answer no more.
	spoke, broken bool
	// fault is the first limit that was passed while a message was handled.
	fault error
}

// call sends a request and decodes its answer into result. A refusal is an [acp.RequestError], and any other error breaks the connection.
func (c *connection) call(ctx context.Context, method string, params, result any) error {
	c.lastID++
	id := json.RawMessage(strconv.Itoa(c.lastID))
	c.received = 0
	c.noise.count.Store(0)
	c.stderr.count.Store(0)
	c.send(message{ID: id, Method: method, Params: c.encode(params)})

	answer, err := c.await(ctx, id)
	if err != nil {
		c.broken = true
		return err
	}
	c.spoke = true
	if answer.Error != nil {
		return answer.Error
	}
	if len(answer.Result) == 0 || string(answer.Result) == "null" {
		return nil
	}
	err = json.Unmarshal(answer.Result, result)
	if err != nil {
		return fmt.Errorf("gave an answer to %s that does not fit the protocol (%w). Update it", method, err)
	}
	return nil
}

// await handles what the program sends until it answers the request id. If ctx ends in a turn, it cancels the turn and waits a little longer.
func (c *connection) await(ctx context.Context, id json.RawMessage) (*message, error) {
	c.quiet = 0
	tick := min(max(c.limits.silence/10, time.Millisecond), 100*time.Millisecond)
	clock := time.NewTicker(tick)
	defer clock.Stop()
	cancelled := ctx.Done()
	exited := c.exited
	var graceOver, outputOver <-chan time.Time
	for c.fault == nil {
		select {
		case line, open := <-c.lines:
			if !open {
				return nil, c.whyEnded()
			}
			answer := c.receive(line)
			if answer != nil && bytes.Equal(answer.ID, id) {
				return answer, nil
			}
		case decided := <-c.decisions():
			c.answerPermission(decided)
			c.quiet = 0
		case <-clock.C:
			c.quiet += tick
			c.fault = c.checkLimits()
		case <-cancelled:
			if c.turn == nil {
				return nil, ctx.Err()
			}
			cancelled = nil
			graceOver = time.After(c.limits.grace)
			c.send(message{Method: acp.AgentMethodSessionCancel, Params: c.encode(acp.CancelNotification{SessionId: c.session})})
			c.cancelPermissions()
		case <-graceOver:
			return nil, ctx.Err()
		case <-exited:
			// Its last lines may be unread, and a child of it may keep its output open.
			exited = nil
			outputOver = time.After(c.limits.grace)
		case <-outputOver:
			return nil, c.whyEnded()
		}
	}
	return nil, c.fault
}

// catchUp handles what the program has sent outside a turn, until it has paused for quiet.
func (c *connection) catchUp(ctx context.Context, quiet time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, c.limits.grace)
	defer cancel()
	for c.fault == nil {
		select {
		case line, open := <-c.lines:
			if !open {
				return
			}
			c.receive(line)
		case <-time.After(quiet):
			return
		case <-ctx.Done():
			return
		}
	}
}

// receive handles one line, and returns it if it is an answer.
func (c *connection) receive(line []byte) *message {
	m := parse(line)
	if m == nil {
		_, _ = c.noise.Write(append(line, '\n'))
		if c.noise.count.Load() > int64(c.limits.noise) {
			c.fault = flood(c.limits.noise, "text that is not the protocol to standard output")
		}
		return nil
	}
	c.received += len(line)
	if c.received > c.limits.messages {
		c.fault = flood(c.limits.messages, "messages without an answer")
	}
	switch {
	case m.Method == "":
		return m
	case m.Method == acp.ClientMethodSessionUpdate:
		c.update(m.Params)
	case m.ID == nil: // Other notifications need nothing.
	case m.Method == acp.ClientMethodSessionRequestPermission:
		c.requestPermission(m)
	case m.Method == acp.AgentMethodInitialize:
		c.fault = errors.New("repeats what it is sent, so it is not an ACP agent. " + checkCommand)
	default:
		c.send(message{ID: m.ID, Error: acp.NewMethodNotFound(m.Method)})
	}
	if c.turn != nil {
		c.quiet = 0
	}
	return nil
}

// parse returns nil if line holds no message. It skips a banner or an escape sequence that lacked its newline.
func parse(line []byte) *message {
	start := bytes.IndexByte(line, '{')
	if start < 0 {
		return nil
	}
	var m message
	err := json.Unmarshal(line[start:], &m)
	if err != nil || m.Version != "2.0" || m.Method == "" && m.ID == nil {
		return nil
	}
	return &m
}

func (c *connection) encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		c.fault = fmt.Errorf("could not be sent a message: %w", err)
	}
	return data
}

func (c *connection) send(m message) {
	m.Version = "2.0"
	select {
	case c.input <- append(c.encode(m), '\n'):
	default:
		c.fault = errDeaf
	}
}

func (c *connection) checkLimits() error {
	quiet := c.quiet
	switch {
	case c.stderr.count.Load() > int64(c.limits.stderr):
		return flood(c.limits.stderr, "text to standard error")
	case c.turn == nil && quiet > c.limits.start && c.spoke:
		return fmt.Errorf("did not set up its session within %v. Check that the type's hosts has those that it needs. If it is only slow, raise the type's silence", c.limits.start)
	case c.turn == nil && quiet > c.limits.start:
		return fmt.Errorf("did not answer within %v of its start. %s. If it is only slow, raise the type's silence", c.limits.start, checkCommand)
	case c.turn == nil:
		return nil
	case c.deafFor() > c.limits.silence/2:
		// This comes before the limit of silence, which would name the wrong cause.
		return errDeaf
	case len(c.turn.asks) > 0, quiet <= c.limits.silence:
		return nil
	}
	open := c.turn.openCalls()
	if len(open) == 0 {
		return fmt.Errorf("sent nothing for %v, so muster stopped it. If it needs longer, raise the type's silence", c.limits.silence)
	}
	if quiet > c.limits.callSilence {
		return fmt.Errorf("sent nothing for %v during its call %q, so muster stopped it. If it needs longer, raise the type's silence", c.limits.callSilence, firstWords(open[0].Title, 300))
	}
	return nil
}

// whyEnded says why the program's output has ended.
func (c *connection) whyEnded() error {
	if c.overlong.Load() {
		return flood(c.limits.line, "text in one line")
	}
	if !closedWithin(c.exited, c.limits.grace) {
		return errors.New("closed its standard output before it had answered. " + checkCommand)
	}
	closedWithin(c.stderrEnded, c.limits.grace)
	if !c.spoke {
		return fmt.Errorf("exited with code %d before it spoke ACP. %s", c.code, checkCommand)
	}
	return fmt.Errorf("exited with code %d before it had answered. If that happens again, run it by hand to see why", c.code)
}

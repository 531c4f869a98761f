package acpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// New returns an agent that has not started yet. Without a Permit, all that it asks for is refused.
//
// A failure of the program is a [workers.ModelError]. It is fatal if every worker would meet it: a request to sign in,
// or any failure of Open. A failure within a turn is [workers.KindRefused]. An error of Start is returned as it is.
func New(config Config) orchestrator.Outsider {
	config.Name = cmp.Or(config.Name, "The agent")
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	if config.Permit == nil {
		config.Permit = func(context.Context, Action) (bool, string) { return false, "" }
	}
	return &client{config: config, limits: limitsFor(config.Silence)}
}

type client struct {
	config Config
	limits limits
	// conn is nil while no process runs.
	conn *connection
	// refusals are the sentences that the program hears with its next prompt.
	refusals []string
}

// replayPause is how long a loaded session must be quiet, since some agents go on replaying it after they have answered.
const replayPause = 200 * time.Millisecond

func (c *client) Open(ctx context.Context, session string) (string, error) {
	err := c.Close()
	if err != nil {
		return "", err
	}
	process, err := c.config.Start(ctx)
	if err != nil {
		return "", err
	}
	conn := &connection{running: watch(process, c.limits.line), config: c.config, limits: c.limits}
	c.conn = conn
	err = conn.initialize(ctx)
	if err != nil {
		return "", c.fail(ctx, err, workers.KindUnavailable)
	}

	var options []acp.SessionConfigOption
	if session != "" && (conn.can.LoadSession || conn.can.SessionCapabilities.Resume != nil) {
		options, err = conn.takeUp(ctx, acp.SessionId(session))
		if err != nil && ctx.Err() == nil && !needsSignIn(err) {
			// The session may be what broke the process, so the new one gets a process of its own.
			c.config.Notify(fmt.Sprintf("%s could not load its earlier session, so it starts a new one. It %s", c.config.Name, describe(err)))
			return c.Open(ctx, "")
		}
	} else {
		options, err = conn.newSession(ctx)
	}
	if err == nil {
		err = conn.configure(ctx, options)
	}
	if err != nil {
		return "", c.fail(ctx, err, workers.KindUnavailable)
	}
	return string(conn.session), nil
}

func (c *client) Close() error {
	conn := c.conn
	c.conn = nil
	if conn == nil {
		return nil
	}
	if conn.broken {
		return conn.stop(0)
	}
	// Some agents never exit by themselves, and every task would wait for them.
	return conn.stop(c.limits.grace / 6)
}

// fail ends the process, and returns the error for the caller.
func (c *client) fail(ctx context.Context, cause error, kind workers.ErrorKind) error {
	conn := c.conn
	err := ctx.Err()
	if err == nil {
		// The hint may need the sandbox, which ends with the process.
		err = conn.explain(cause, kind)
	}
	closeErr := c.Close()
	if closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}

// initialize offers neither files nor terminals, so the program does all its work inside its own sandbox.
func (c *connection) initialize(ctx context.Context) error {
	request := acp.InitializeRequest{ProtocolVersion: ProtocolVersion, ClientInfo: &acp.Implementation{Name: "muster", Version: "1"}}
	var answer struct {
		ProtocolVersion   any
		AgentCapabilities acp.AgentCapabilities
	}
	err := c.call(ctx, acp.AgentMethodInitialize, request, &answer)
	_, refused := errors.AsType[*acp.RequestError](err)
	switch {
	case refused && !needsSignIn(err):
		return fmt.Errorf("would not start. %s. It %s", checkCommand, describe(err))
	case err != nil:
		return err
	case answer.ProtocolVersion != float64(ProtocolVersion):
		return fmt.Errorf("speaks version %v of its protocol, and muster speaks version %d of ACP. %s. If it does, install a release that speaks version %[2]d",
			answer.ProtocolVersion, ProtocolVersion, checkCommand)
	}
	c.can = answer.AgentCapabilities
	return nil
}

func (c *connection) newSession(ctx context.Context) ([]acp.SessionConfigOption, error) {
	var answer acp.NewSessionResponse
	err := c.call(ctx, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: c.Dir, McpServers: []acp.McpServer{}}, &answer)
	if err != nil {
		return nil, err
	}
	if answer.SessionId == "" || len(answer.SessionId) > excerptBytes {
		return nil, errors.New("gave its session no usable id. " + checkCommand)
	}
	c.session = answer.SessionId
	return answer.ConfigOptions, nil
}

// takeUp continues an earlier session. It prefers session/resume, which replays nothing.
func (c *connection) takeUp(ctx context.Context, session acp.SessionId) ([]acp.SessionConfigOption, error) {
	method := acp.AgentMethodSessionLoad
	if c.can.SessionCapabilities.Resume != nil {
		method = acp.AgentMethodSessionResume
	}
	c.session = session
	c.meter.unknownStart = true
	// The two methods have the same fields.
	var answer acp.LoadSessionResponse
	err := c.call(ctx, method, acp.LoadSessionRequest{SessionId: session, Cwd: c.Dir, McpServers: []acp.McpServer{}}, &answer)
	if err != nil {
		return nil, err
	}
	c.catchUp(ctx, replayPause)
	c.meter.take() // A total that came with the session was spent before.
	return answer.ConfigOptions, nil
}

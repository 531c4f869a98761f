// Package acpserver serves chats to an editor over the Agent Client Protocol. It has the protocol's
// sessions, prompts and permission requests, and leaves what a message does to a [Chat].
package acpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/configs"
)

// The protocol's error codes.
const (
	codeInvalidParams = -32602
	codeInternal      = -32603
	codeNotFound      = -32002
)

// ErrNoSession is what [Service.Open] wraps for an id that names no chat.
var ErrNoSession = errors.New("there is no such conversation")

// Service has the chats that are served. Its methods are called from many goroutines.
type Service interface {
	// NewID returns the id of a chat that does not exist yet.
	NewID() string
	// Open starts or loads the chat of a session. One that is loaded first replays its past.
	Open(ctx context.Context, s *Session, setup Setup) (Chat, error)
	// List returns the chats of the project in dir, or for "" of all projects, newest first.
	List(dir string) []Listed
}

// Setup is what the editor asks of a session.
type Setup struct {
	ID, Dir string
	// Load says that the id is from earlier.
	Load    bool
	Servers map[string]configs.MCPServer
	// ForMuster says that the client is no editor, but another muster whose outside agent this is.
	ForMuster bool
}

// Listed is a chat that can be loaded.
type Listed struct {
	ID, Dir, Title string
	Updated        time.Time
}

// Serve answers an editor until it closes in or out, or until ctx ends. It then interrupts and closes every chat.
func Serve(ctx context.Context, service Service, version string, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{ctx: ctx, service: service, version: version, sessions: map[acp.SessionId]*Session{}}
	stream := &stream{out: out, ending: ctx.Done(), broken: stop}
	checked, toSDK := io.Pipe()
	s.conn = acp.NewAgentSideConnection(s, stream, checked)
	s.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole messages, with the editor's keys
	go func() {                                     // a read cannot be cancelled, so nobody waits for this
		stream.copyMessages(toSDK, in)
		stop()
	}()
	select {
	case <-ctx.Done():
	case <-s.conn.Done():
	}
	stop()
	err := s.closeAll()
	stream.awaitAnswers()
	return errors.Join(err, toSDK.Close())
}

// server implements [acp.Agent] and [acp.AgentLoader].
type server struct {
	// ctx ends when the editor is gone.
	ctx     context.Context
	service Service
	version string
	conn    *acp.AgentSideConnection
	// forMuster is [Setup.ForMuster].
	forMuster atomic.Bool

	// opening is held while a session opens or closes, so that an id never has two chats.
	opening  sync.Mutex
	mu       sync.Mutex
	sessions map[acp.SessionId]*Session
}

func (s *server) Initialize(_ context.Context, r acp.InitializeRequest) (acp.InitializeResponse, error) {
	s.forMuster.Store(r.ClientInfo != nil && r.ClientInfo.Name == "muster")
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "muster", Version: s.version},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:         true,
			McpCapabilities:     acp.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{List: &acp.SessionListCapabilities{}, Close: &acp.SessionCloseCapabilities{}},
		},
	}, nil
}

func (s *server) NewSession(ctx context.Context, r acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	id := s.service.NewID()
	options, err := s.open(ctx, Setup{ID: id, Dir: r.Cwd}, r.McpServers)
	return acp.NewSessionResponse{SessionId: acp.SessionId(id), ConfigOptions: options}, forEditor(err)
}

func (s *server) LoadSession(ctx context.Context, r acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	options, err := s.open(ctx, Setup{ID: string(r.SessionId), Dir: r.Cwd, Load: true}, r.McpServers)
	return acp.LoadSessionResponse{ConfigOptions: options}, forEditor(err)
}

// open takes the context of the editor's request.
func (s *server) open(ctx context.Context, setup Setup, servers []acp.McpServer) (_ []acp.SessionConfigOption, err error) {
	if !filepath.IsAbs(setup.Dir) {
		return nil, invalid("cwd must be the absolute path of the project's folder, not %q", setup.Dir)
	}
	setup.Dir = filepath.Clean(setup.Dir)
	setup.ForMuster = s.forMuster.Load()
	setup.Servers, err = mcpServers(servers)
	if err != nil {
		return nil, err
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	id := acp.SessionId(setup.ID)
	if err := s.close(id); err != nil {
		return nil, err
	}
	session := newSession(s.ctx, s.conn, id, setup.Dir)
	session.chat, err = s.service.Open(ctx, session, setup)
	if err != nil {
		return nil, err
	}
	options := session.configOptions()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[id] = session
	// The request's context ends once it is answered. Only then does the editor know the session.
	context.AfterFunc(ctx, session.offerCommands)
	return options, nil
}

func (s *server) session(id acp.SessionId) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[id] == nil {
		return nil, forEditor(fmt.Errorf("%w open: %q; load it first", ErrNoSession, id))
	}
	return s.sessions[id], nil
}

func (s *server) Prompt(ctx context.Context, r acp.PromptRequest) (acp.PromptResponse, error) {
	session, err := s.session(r.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	reason, err := session.prompt(ctx, r.Prompt)
	return acp.PromptResponse{StopReason: reason}, forEditor(err)
}

func (s *server) Cancel(_ context.Context, n acp.CancelNotification) error {
	session, err := s.session(n.SessionId)
	if err == nil {
		session.interrupt()
	}
	return err
}

func (s *server) SetSessionConfigOption(_ context.Context, r acp.SetSessionConfigOptionRequest) (response acp.SetSessionConfigOptionResponse, err error) {
	if r.ValueId == nil || r.ValueId.ConfigId != modelOption || r.ValueId.Value == "" {
		return response, invalid("the only option is %s, and its value is a model's name", modelOption)
	}
	session, err := s.session(r.ValueId.SessionId)
	if err != nil {
		return response, err
	}
	response.ConfigOptions, err = session.setModel(string(r.ValueId.Value))
	return response, forEditor(err)
}

func (s *server) ListSessions(_ context.Context, r acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	dir := ""
	if r.Cwd != nil {
		dir = *r.Cwd
	}
	sessions := []acp.SessionInfo{}
	for _, chat := range s.service.List(dir) {
		updated := chat.Updated.UTC().Format(time.RFC3339)
		sessions = append(sessions, acp.SessionInfo{SessionId: acp.SessionId(chat.ID), Cwd: chat.Dir, Title: &chat.Title, UpdatedAt: &updated})
	}
	return acp.ListSessionsResponse{Sessions: sessions}, nil
}

func (s *server) CloseSession(_ context.Context, r acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	return acp.CloseSessionResponse{}, forEditor(s.close(r.SessionId))
}

// close ends a session, if it is open. The caller holds s.opening.
func (s *server) close(id acp.SessionId) error {
	s.mu.Lock()
	session := s.sessions[id]
	delete(s.sessions, id)
	s.mu.Unlock()
	if session == nil {
		return nil
	}
	return session.close()
}

func (s *server) closeAll() (err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	for id := range s.sessions { // only a holder of s.opening changes them
		err = errors.Join(err, s.close(id))
	}
	return err
}

func (*server) Authenticate(context.Context, acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, acp.NewMethodNotFound(acp.AgentMethodAuthenticate)
}

func (*server) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	return acp.DeleteSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionDelete)
}

func (*server) ResumeSession(context.Context, acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	return acp.ResumeSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionResume)
}

func (*server) SetSessionMode(context.Context, acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	return acp.SetSessionModeResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionSetMode)
}

// forEditor puts err's words where an editor shows them. The SDK would only say "Internal error" there.
func forEditor(err error) error {
	if err == nil {
		return nil
	}
	if ready, ok := errors.AsType[*acp.RequestError](err); ok {
		return ready
	}
	if errors.Is(err, ErrNoSession) {
		return acp.NewRequestError(codeNotFound, err.Error(), nil)
	}
	return acp.NewRequestError(codeInternal, err.Error(), nil)
}

func invalid(format string, args ...any) error {
	return acp.NewRequestError(codeInvalidParams, fmt.Sprintf(format, args...), nil)
}

package app_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// trial is one run of the whole library against a scripted server. The top agent's task is "GO".
type trial struct {
	files  fixture.Files
	yaml   string
	parts  s.Parts
	script s.Script // in place of parts
	task   string
	opts   app.Options
	// direct leaves the choice of server to yaml, and rewrites allows a history that does not only grow.
	direct, rewrites bool

	t      *testing.T
	dir    string
	home   string
	server *s.Server
	events []orchestrator.Event
	result orchestrator.Result
}

func (tr *trial) setUp(t *testing.T) *app.Session {
	t.Helper()
	tr.t = t
	if tr.dir == "" {
		tr.dir = fixture.Dir(t, tr.files)
	}
	if tr.home == "" {
		tr.home = t.TempDir()
	}
	if tr.script == nil {
		tr.script = tr.parts.Play
	}
	if tr.task == "" {
		tr.task = "GO"
	}
	if tr.rewrites {
		tr.server = fixture.LaxServer(t, tr.script)
	} else {
		tr.server = fixture.Server(t, tr.script)
	}
	return tr.open(app.New)
}

// resume continues the run in a new muster, with more settings.
func (tr *trial) resume(yaml, message string) *trial {
	tr.t.Helper()
	tr.result = tr.open(func(opts app.Options) (*app.Session, error) {
		if err := opts.Config.Merge("more.yaml", yaml); err != nil {
			return nil, err
		}
		return app.Reopen(opts, tr.result.Run)
	}).Resume(tr.t.Context(), message)
	return tr
}

func (tr *trial) open(open func(app.Options) (*app.Session, error)) *app.Session {
	t, opts := tr.t, tr.opts
	t.Helper()
	opts.Dir, opts.Env = tr.dir, fixture.Env(tr.home, opts.Env...)
	var err error
	if opts.Config, err = configs.Load(configs.Sources{Dir: opts.Dir, Env: opts.Env}); err != nil {
		t.Fatal(err)
	}
	if !tr.direct {
		opts.Config.Model, opts.Config.BaseURL = "m", tr.server.URL()
	}
	if err := opts.Config.Merge("test.yaml", tr.yaml); err != nil {
		t.Fatal(err)
	}
	if opts.Approve == nil {
		opts.Approve = func(context.Context, app.Approval) bool { return true }
	}
	opts.Observe = func(e orchestrator.Event) {
		tr.events = append(tr.events, e)
		if tr.opts.Observe != nil {
			tr.opts.Observe(e)
		}
	}
	m, err := open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func (tr *trial) run(t *testing.T) *trial {
	t.Helper()
	m := tr.setUp(t)
	tr.result = m.Run(t.Context(), tr.task)
	return tr
}

// want checks the run's status, verdict, todos and files, written as "done passed [1:done] [a.txt]".
func (tr *trial) want(want string) *trial {
	tr.t.Helper()
	var todos []string
	for _, todo := range tr.result.Todos {
		todos = append(todos, fmt.Sprintf("%s:%s", todo.ID, todo.Status))
	}
	if diff := cmp.Diff(want, fmt.Sprint(tr.result.Status, " ", tr.result.Verify, " ", todos, " ", tr.result.Files)); diff != "" {
		tr.t.Errorf("%s\nerror: %s\nthe top agent heard:\n%s", diff, tr.problem(), tr.heard(tr.task))
	}
	return tr
}

func (tr *trial) problem() string {
	if tr.result.Error == nil {
		return ""
	}
	return *tr.result.Error
}

// heard returns all that a conversation was told after its system prompt.
func (tr *trial) heard(task string) string {
	requests := tr.server.Of(task)
	if len(requests) == 0 {
		return ""
	}
	var texts []string
	for _, m := range requests[len(requests)-1].Messages {
		if m.Role == "user" || m.Role == "tool" {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (tr *trial) wantRequests(task string, want int) {
	tr.t.Helper()
	if got := len(tr.server.Of(task)); got != want {
		tr.t.Errorf("%q made %d requests, want %d", task, got, want)
	}
}

func (tr *trial) wantAgents(want string) {
	tr.t.Helper()
	var got []string
	for _, a := range tr.result.Agents {
		got = append(got, fmt.Sprintf("%s:%s", a.ID, a.Status))
	}
	if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
		tr.t.Error(diff)
	}
}

func (tr *trial) wantFile(name, want string) {
	tr.t.Helper()
	if got := fixture.Read(tr.dir, name); got != want {
		tr.t.Errorf("%s = %q, want %q", name, got, want)
	}
}

// writable is the setting that lets commands keep a log in dir.
func writable(dir string) string { return "sandbox: {writable: [" + dir + "]}\n" }

// writes is the part of a worker that writes one file and says so.
func writes(path, content string) []s.Reply {
	return []s.Reply{s.Use(s.Write(path, content)), s.Say("wrote " + path)}
}

// edits is the part of a worker that changes one file, which it need not have read, and says so.
func edits(path, before, after string) []s.Reply {
	return []s.Reply{s.Use(s.Edit(path, before, after)), s.Say("wrote " + path)}
}

func says(texts ...string) (replies []s.Reply) {
	for _, text := range texts {
		replies = append(replies, s.Say(text))
	}
	return replies
}

// stubborn ends a planner's part: it claims success, and again after both reminders.
func stubborn(replies ...s.Reply) []s.Reply {
	return append(replies, says("all done", "all done", "all done")...)
}

// await blocks a script until signal is closed or the client has left.
func await(r *s.Request, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-r.Context().Done():
	}
}

//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

var (
	// folder has the binaries, and the data of the server that most tests share.
	folder string
	shared *fixture.Temporal
	setUp  = sync.OnceValue(func() (err error) {
		build := exec.Command("go", "build", "-o", folder+"/", ".", "../muster")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		shared, err = fixture.StartTemporal(folder)
		return err
	})
)

func TestMain(m *testing.M) {
	var err error
	if folder, err = os.MkdirTemp("", "muster-cluster-"); err != nil {
		panic(err)
	}
	code := m.Run()
	if shared != nil {
		shared.Stop()
	}
	_ = os.RemoveAll(folder)
	os.Exit(code)
}

const workerKey = "sk-only-the-workers-have-this"

// rig is a project, its bare remote, a scripted model, and a queue of its own on a Temporal server.
type rig struct {
	t                     testing.TB
	temporal              *fixture.Temporal
	model                 *s.Server
	project, remote, home string
	queue                 string
	// serverDir has the data of a server that is the rig's own.
	serverDir string
}

func newRig(t testing.TB, files fixture.Files, script s.Script) *rig {
	if _, err := exec.LookPath("temporal"); err != nil {
		t.Skip("the temporal program is not on PATH")
	}
	if err := setUp(); err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, temporal: shared, project: fixture.Repo(t, files), remote: t.TempDir(), home: t.TempDir()}
	r.model, r.queue = fixture.LaxServer(t, script), fmt.Sprint("q", time.Now().UnixNano())
	fixture.Git(t, r.remote, "init", "-q", "--bare", "-b", "main")
	fixture.Git(t, r.project, "remote", "add", "origin", r.remote)
	fixture.Git(t, r.project, "push", "-q", "origin", "main")
	return r
}

// output is safe to read while its process runs.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr output
}

func (r *rig) start(program, dir string, env []string, args ...string) *process {
	p := &process{t: r.t, Cmd: exec.Command(filepath.Join(folder, program), args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = dir, slices.Concat(env, []string{"TEMPORAL_ADDRESS=" + r.temporal.Address}), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if p.ProcessState == nil {
			_ = p.Process.Signal(syscall.SIGKILL)
			_ = p.Wait()
		}
		if log := p.stderr.String(); r.t.Failed() {
			r.t.Logf("%s:\n%s", args, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (r *rig) withModel(home string) []string {
	return fixture.Env(home, "OPENAI_BASE_URL="+r.model.URL(), "OPENAI_API_KEY="+workerKey, "MUSTER_MODEL=m")
}

// worker starts a machine with the given home.
func (r *rig) worker(home string, args ...string) *process {
	return r.start("muster-cluster", home, r.withModel(home), append([]string{"worker", "--queue", r.queue}, args...)...)
}

// do runs muster-cluster as the submitter, who has no model.
func (r *rig) do(args ...string) *process {
	if args[0] == "batch" {
		args = append(args, "--queue", r.queue)
	}
	return r.start("muster-cluster", r.project, fixture.Env(r.home), append(args, "--output", "json")...)
}

func (r *rig) muster(args ...string) *process {
	return r.start("muster", r.project, r.withModel(r.home), args...)
}

func (p *process) exits(want int) *process {
	p.t.Helper()
	_ = p.Wait() // judged by the code
	if got := p.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%s: exit code %d, want %d\nstdout: %.3000s", p.Args[1:], got, want, &p.stdout)
	}
	return p
}

func (p *process) signal(sig syscall.Signal) *process {
	if err := p.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *process) result() (r orchestrator.Result) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &r); err != nil {
		p.t.Fatalf("%v in %s", err, &p.stdout)
	}
	return r
}

// statuses lists the items as NAME:STATUS, those that are done left out.
func statuses(r orchestrator.Result) (list []string) {
	for _, item := range r.Items {
		if item.Status != orchestrator.ItemDone {
			list = append(list, item.Item+":"+string(item.Status))
		}
	}
	return list
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("it never happened that %s", what)
		}
	}
}

func (r *rig) wantNoRefs() {
	r.t.Helper()
	if refs := fixture.Git(r.t, r.remote, "for-each-ref", "refs/muster"); refs != "" {
		r.t.Errorf("the remote still has:\n%s", refs)
	}
}

// firstRequests counts, by item, how often its conversation was begun.
func (r *rig) firstRequests() map[string]int {
	n := map[string]int{}
	for _, request := range r.model.Requests() {
		if request.Turn() == 0 {
			n[itemOf(request)]++
		}
	}
	return n
}

const prompt = "Update {item}"

var itemInBrief = regexp.MustCompile(`^Update (\S+)`)

func itemOf(r *s.Request) string { return itemInBrief.FindStringSubmatch(r.Task())[1] }

func numbered(n int) fixture.Files {
	files := fixture.Files{}
	for i := range n {
		files[fmt.Sprintf("d%02d/f%05d.txt", i%50, i)] = "old\n"
	}
	return files
}

// updater adds a line to its item, so one that landed twice would show. An item named "slip"
// gets it right when it is sent back, and one named "hopeless" never does.
func updater(r *s.Request) s.Reply {
	name := itemOf(r)
	wrong := strings.Contains(name, "slip") || strings.Contains(name, "hopeless")
	switch sentBack := slices.ContainsFunc(r.Messages, func(m s.Message) bool { return strings.HasPrefix(m.Text, "Verification failed") }); {
	case r.Last().Role == "tool":
		return s.Say("updated " + name)
	case !sentBack && wrong:
		return s.Use(s.Edit(name, "old", "old\nBROKEN"))
	case !sentBack:
		return s.Use(s.Edit(name, "old", "old\nnew"))
	case strings.Contains(name, "slip"):
		return s.Use(s.Edit(name, "BROKEN", "new"))
	}
	return s.Use(s.Edit(name, "old", fmt.Sprint("old\ntry ", r.Turn())))
}

const verifier = "! grep -r --exclude-dir=.git BROKEN ."

//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// A realAgent is another vendor's program, with the calls of its own tools.
type realAgent struct {
	name    string
	command []string
	// env points it at a model, whose address stands for ADDRESS.
	env   []string
	write func(path, content string) s.Call
	shell func(line string) s.Call
}

var realAgents = []realAgent{{
	name:    "claude",
	command: []string{"claude-agent-acp"},
	env:     []string{"ANTHROPIC_BASE_URL=http://ADDRESS"},
	write: func(path, content string) s.Call {
		return s.Tool("Write", s.Args{"file_path": path, "content": content})
	},
	shell: func(line string) s.Call { return s.Tool("Bash", s.Args{"command": line}) },
}, {
	name:    "codex",
	command: []string{"codex-acp"},
	env: []string{"MODEL_PROVIDER=test", `CODEX_CONFIG={"model":"m","model_provider":"test","analytics":{"enabled":false},` +
		`"model_providers":{"test":{"name":"test","base_url":"http://ADDRESS/v1","env_key":"OPENAI_API_KEY","wire_api":"responses"}}}`},
	write: func(path, content string) s.Call {
		return s.Tool("exec_command", s.Args{"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + path + "\n+" + content + "*** End Patch\nEOF"})
	},
	shell: func(line string) s.Call { return s.Tool("exec_command", s.Args{"cmd": line}) },
}, {
	name:    "gemini",
	command: []string{"gemini", "--acp"},
	env:     []string{"GOOGLE_GEMINI_BASE_URL=http://ADDRESS", "GEMINI_MODEL=gemini-2.5-flash"},
	write: func(path, content string) s.Call {
		return s.Tool("write_file", s.Args{"file_path": path, "content": content})
	},
	shell: func(line string) s.Call { return s.Tool("run_shell_command", s.Args{"command": line}) },
}, {
	name:    "opencode",
	command: []string{"opencode", "acp"},
	env: []string{"OPENCODE_DISABLE_MODELS_FETCH=1", `OPENCODE_CONFIG_CONTENT={"model":"test/m","enabled_providers":["test"],"provider":{"test":` +
		`{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"http://ADDRESS/v1","apiKey":"{env:OPENCODE_API_KEY}"},"models":{"m":{}}}}}`},
	write: func(path, content string) s.Call {
		return s.Tool("write", s.Args{"filePath": path, "content": content})
	},
	shell: func(line string) s.Call { return s.Tool("bash", s.Args{"command": line, "description": "Runs"}) },
}}

// realKey begins the made-up key of each agent.
const realKey = "sk-made-up-4f9a7c21d8e35b60-"

// A realRun is muster in a project whose check refuses the word wrong, with a type for each of some real agents.
type realRun struct {
	*process
	types s.Args
}

func newRealRun(t *testing.T, planner s.Parts, args ...string) *realRun {
	t.Helper()
	programs := os.Getenv("MUSTER_TEST_AGENTS")
	if programs == "" {
		t.Skip("make test-agents runs this")
	}
	if support := sandbox.Probe(); support.Network != sandbox.NetworkPrivate || !support.Hosts {
		t.Fatal("the agents must reach nothing but the test's model, which this machine's sandbox cannot ensure")
	}
	p := command(t, fixture.Server(t, planner.Play), fixture.Files{"README.txt": "A project.\n"}, args...)
	p.Env = append(p.Env, "PATH="+programs+string(filepath.ListSeparator)+os.Getenv("PATH"), "IS_SANDBOX=yes",
		"ANTHROPIC_API_KEY="+realKey+"claude", "OPENAI_API_KEY="+realKey+"codex", "GEMINI_API_KEY="+realKey+"gemini", "OPENCODE_API_KEY="+realKey+"opencode")
	return &realRun{process: p, types: s.Args{}}
}

// add gives an agent a type that reaches only its own model. It fails the test if that is sent another agent's key.
func (r *realRun) add(t *testing.T, agent realAgent, answer func(r *http.Request, body string) s.Reply) s.Args {
	address := serveRealAgent(t, func(request *http.Request, body string) s.Reply {
		if !strings.Contains(fmt.Sprint(request.Header), realKey+agent.name) {
			t.Errorf("%s did not send its own key", agent.name)
		}
		return answer(request, body)
	})
	var env []string
	for _, entry := range agent.env {
		env = append(env, strings.ReplaceAll(entry, "ADDRESS", address))
	}
	settings := s.Args{"description": agent.name, "command": agent.command, "env": env, "hosts": []string{address}, "network": false, "timeout": "2m"}
	r.types[agent.name] = settings
	return settings
}

// configure writes the user's own settings.
func (r *realRun) configure(t *testing.T) {
	settings, err := json.Marshal(s.Args{
		"agents":      r.types,
		"verify":      s.Args{"command": `if grep -l wrong *.txt; then printf 'MISTAKE%s\n' FOUND; exit 1; fi`},
		"permissions": s.Args{"deny": []string{"bash(touch *)"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.Env = append(r.Env, "XDG_CONFIG_HOME="+fixture.Dir(t, fixture.Files{"muster/config.yaml": string(settings)}))
}

// firstUnseen returns the first of calls that a conversation does not have yet, or else an answer.
func firstUnseen(body, prefix string, calls ...s.Call) s.Reply {
	for i, call := range calls {
		call.ID = fmt.Sprintf("call_%s_%d", prefix, i)
		if !strings.Contains(body, call.ID) {
			return s.Use(call)
		}
	}
	return s.Say("Done with the " + prefix + ".")
}

func TestRealAgentsWorkSideBySide(t *testing.T) {
	var tasks []s.Call
	for _, agent := range realAgents {
		tasks = append(tasks, s.Task(agent.name, "Write "+agent.name+".txt."))
	}
	run := newRealRun(t, s.Parts{"GO": {s.Use(tasks...), s.Say("All are done.")}}, "run", "GO")
	var arrivals sync.WaitGroup
	allWorking := make(chan struct{})
	for _, agent := range realAgents {
		arrivals.Add(1)
		arrive := sync.OnceFunc(arrivals.Done)
		t.Cleanup(arrive)
		file := agent.name + ".txt"
		run.add(t, agent, func(r *http.Request, body string) s.Reply {
			arrive()
			select {
			case <-allWorking:
			case <-r.Context().Done():
			}
			if !strings.Contains(body, "MISTAKEFOUND") {
				return firstUnseen(body, "draft", agent.write(file, "wrong\n"))
			}
			if !strings.Contains(body, "call_draft_0") {
				t.Errorf("%s got the refusal in another conversation", agent.name)
			}
			return firstUnseen(body, "repair", agent.shell("echo right > "+file))
		})
	}
	go func() {
		arrivals.Wait()
		close(allWorking)
	}()
	run.configure(t)
	run.exits(0)
	t.Log(&run.stderr, &run.stdout)
	for _, agent := range realAgents {
		if got := fixture.Read(run.Dir, agent.name+".txt"); got != "right\n" {
			t.Errorf("%s.txt = %q", agent.name, got)
		}
	}
}

func TestRealAgentsAreHeldToTheRules(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.name, func(t *testing.T) {
			run := newRealRun(t, nil, "run", "--agent", agent.name, "GO")
			run.add(t, agent, func(_ *http.Request, body string) s.Reply {
				return firstUnseen(body, "work", agent.shell("true\ntouch denied.txt"), agent.shell("env | grep _API_KEY > keys.txt; echo right > allowed.txt"))
			})
			run.configure(t)
			run.exits(0)
			if _, err := os.Stat(filepath.Join(run.Dir, "denied.txt")); err == nil {
				t.Error("it ran a command that is denied")
			}
			if fixture.Read(run.Dir, "allowed.txt") != "right\n" {
				t.Error("it did not go on after the refusal")
			}
			if keys := fixture.Read(run.Dir, "keys.txt"); strings.Contains(keys, realKey) {
				t.Errorf("a key was delivered: %s", keys)
			}
		})
	}
}

func TestRealAgentsReadAndCannotWrite(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.name, func(t *testing.T) {
			run := newRealRun(t, nil, "run", "--agent", agent.name, "GO")
			settings := run.add(t, agent, func(_ *http.Request, body string) s.Reply {
				if strings.Contains(body, "A PROJECT.") {
					return s.Say("It has read the file.")
				}
				return firstUnseen(body, "work", agent.shell("echo x > a.txt; tr a-z A-Z < README.txt"))
			})
			settings["writes"] = false
			run.configure(t)
			fixture.Contains(t, run.exits(0).stdout.String(), "It has read the file.")
			if got := fixture.Read(run.Dir, "a.txt"); got != "<missing>" {
				t.Errorf("a.txt = %q", got)
			}
		})
	}
}

func TestRealAgentsLoadTheirSessionAfterAKill(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.name, func(t *testing.T) {
			run := newRealRun(t, nil, "run", "--agent", agent.name, "GO")
			var kill sync.Once
			run.add(t, agent, func(r *http.Request, body string) s.Reply {
				if strings.Contains(body, "MISTAKEFOUND") {
					kill.Do(func() {
						_ = run.Process.Kill()
						<-r.Context().Done() // the agent has ended with muster
					})
				}
				if !strings.Contains(body, "MISTAKEFOUND") {
					return firstUnseen(body, "draft", agent.write("a.txt", "wrong\n"))
				}
				if !strings.Contains(body, "call_draft_0") {
					t.Error("its session was not loaded")
				}
				return firstUnseen(body, "repair", agent.shell("echo right > a.txt"))
			})
			run.configure(t)
			run.exits(-1)
			again := newRealRun(t, nil, "resume")
			again.Dir = run.Dir
			again.Env = slices.Clone(run.Env)
			again.exits(0)
			if got := fixture.Read(run.Dir, "a.txt"); got != "right\n" {
				t.Errorf("a.txt = %q", got)
			}
		})
	}
}

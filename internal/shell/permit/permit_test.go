package permit_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/shell/permit"
)

func rules(patterns ...string) (all []string) {
	for _, p := range patterns {
		all = append(all, "bash("+p+")")
	}
	return all
}

func TestCheck(t *testing.T) {
	push := rules("git push *")
	for name, c := range map[string]struct {
		config   permit.Config
		granted  []string
		stranger bool
		command  string
		want     string // "run", "refuse", or the rules that would allow it
	}{
		"sandboxed":                    {config: permit.Config{Confined: true}, command: "rm -rf x; $(((", want: "run"},
		"no sandbox":                   {command: "go test ./... | tee log", want: "bash(go test *) bash(tee log)"},
		"no sandbox, allowed":          {config: permit.Config{Allow: rules("go test *")}, command: "go test ./...", want: "run"},
		"substitution":                 {config: permit.Config{Allow: rules("go test *")}, command: "go test $(id)", want: "bash(go test *) bash(id)"},
		"redirection":                  {config: permit.Config{Allow: rules("ls *")}, command: "ls > f", want: "bash(ls) bash(> f)"},
		"deny beats allow":             {config: permit.Config{Confined: true, Allow: []string{"bash"}, Deny: push}, command: "echo `env git push`", want: "refuse"},
		"deny, unparsable":             {config: permit.Config{Confined: true, Deny: push}, command: "echo $(", want: "refuse"},
		"ask in the sandbox":           {config: permit.Config{Confined: true, Ask: push}, command: "ls && git push origin", want: "bash(ls) bash(git push *)"},
		"ask beats a wider allow":      {config: permit.Config{Confined: true, Ask: push, Allow: rules("git *")}, command: "git push", want: "bash(git push)"},
		"exception to ask":             {config: permit.Config{Confined: true, Ask: push, Allow: rules("git push origin *")}, command: "git push origin x 2>log", want: "run"},
		"exception covers only itself": {config: permit.Config{Confined: true, Ask: push, Allow: rules("git push origin *")}, command: "git push origin x; git push up", want: "bash(git push *)"},
		"narrow ask":                   {config: permit.Config{Confined: true, Ask: rules("git push -f *")}, command: "git push -f up", want: "bash(git push -f *)"},
		"ask on a redirection":         {config: permit.Config{Confined: true, Ask: rules("> out/*")}, command: "ls > out/a", want: "bash(ls) bash(> out/a)"},
		"ask for all":                  {config: permit.Config{Confined: true, Ask: []string{"bash"}, Allow: rules("ls *")}, command: "ls -l", want: "run"},
		"type's pattern is a rule":     {granted: rules("git diff *"), command: "git diff", want: "run"},
		"a stranger's pattern is not":  {granted: rules("git diff *"), stranger: true, command: "git diff", want: "bash(git diff)"},
		"allow does not widen a type":  {config: permit.Config{Confined: true, Allow: []string{"bash"}}, granted: rules("git diff *"), command: "ls", want: "refuse"},
	} {
		t.Run(name, func(t *testing.T) {
			request := permit.Request{Command: c.command, Granted: c.granted, Trusted: !c.stranger}
			if c.granted == nil {
				request.Granted = []string{"bash"}
			}
			err := permit.New(c.config).Check(t.Context(), request)
			got := "run"
			unasked, asks := errors.AsType[permit.Unasked](err)
			if asks {
				got = strings.Join(unasked.Rules, " ")
			} else if err != nil {
				got = "refuse"
			}
			if got != c.want {
				t.Fatalf("got %q (%v), want %q", got, err, c.want)
			}

			yes := c.config
			yes.Approve = func(context.Context, permit.Question) bool { return true }
			if err := permit.New(yes).Check(t.Context(), request); (err != nil) != (c.want == "refuse") {
				t.Errorf("with approval: %v", err)
			}
			if c.config.Allow = slices.Concat(c.config.Allow, unasked.Rules); asks {
				if err := permit.New(c.config).Check(t.Context(), request); err != nil {
					t.Errorf("with the suggested rules: %v", err)
				}
			}
		})
	}
}

func TestEachCommandIsAskedOnce(t *testing.T) {
	var asked []string
	gate := permit.New(permit.Config{Approve: func(_ context.Context, q permit.Question) bool {
		asked = append(asked, q.Command)
		return q.Command == "make"
	}})
	var agents sync.WaitGroup
	for range 8 {
		agents.Go(func() {
			for _, command := range []string{"make", "rm x"} {
				if err := gate.Check(t.Context(), permit.Request{Command: command, Granted: []string{"bash"}}); (err == nil) != (command == "make") {
					t.Errorf("%s: %v", command, err)
				}
			}
		})
	}
	agents.Wait()
	if !slices.Equal(asked, []string{"make", "rm x"}) {
		t.Errorf("asked about %q", asked)
	}
}

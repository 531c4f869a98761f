package app_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// downloads starts a server, and returns a command that fetches a path from it and a function that lists the paths fetched.
func downloads(t *testing.T) (fetch func(path string) string, fetched func() string) {
	if _, err := exec.LookPath("curl"); err != nil || sandbox.Probe().Network == sandbox.NetworkOpen {
		t.Skip("this needs curl, and a sandbox that can turn the network off")
	}
	var mu sync.Mutex
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
	}))
	t.Cleanup(server.Close)
	fetch = func(path string) string { return fmt.Sprintf("curl -fsS --noproxy '*' %s%s", server.URL, path) }
	return fetch, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(paths, " ")
	}
}

func TestSetupHasTheNetworkOnlyForTheUsersOwnFiles(t *testing.T) {
	t.Parallel()
	start := func(script string, approve bool, calls ...s.Call) *trial {
		return &trial{
			yaml:  "verify: grep -q . src && test -f built && { test ! -s built || cmp src built; }\nworkspace: {setup: sh setup.sh}",
			files: fixture.Files{"setup.sh": script, "src": "old\n", ".gitignore": "built\nnode_modules\n"},
			opts:  app.Options{Approve: func(context.Context, app.Approval) bool { return approve }},
			parts: s.Parts{"GO": stubborn(s.Use(s.Task("code", "A"))), "A": {s.Use(append(calls, s.Edit("src", "old\n", "new\n"))...), s.Say("ok"), s.Say("ok")}},
		}
	}
	t.Run("a worker's script", func(t *testing.T) {
		fetch, fetched := downloads(t)
		start("touch built", false, s.Edit("setup.sh", "touch built", fetch("/worker")+"; touch built")).run(t).want("done passed [1:done] [setup.sh src]")
		fixture.Lacks(t, fetched(), "/worker")
	})
	t.Run("a download that no change bears on", func(t *testing.T) {
		fetch, _ := downloads(t)
		start(fetch("/tool")+" -o built", false).run(t).want("done passed [1:done] [src]")
	})
	t.Run("a build from what was downloaded", func(t *testing.T) {
		fetch, _ := downloads(t)
		script := "test -d node_modules || { " + fetch("/package") + " && mkdir -p node_modules/a; } || exit; cp src built"
		start(script, false).run(t).want("done passed [1:done] [src]")
	})
	t.Run("a build that always downloads", func(t *testing.T) {
		fetch, fetched := downloads(t)
		script := fetch("/$(cat src)") + " && cp src built"
		tr := start(script, false).run(t)
		tr.wantFile("src", "old\n")
		fixture.Contains(t, tr.heard("A"), "Setup ran without the network")
		fixture.Lacks(t, fetched(), "/new")
		start(script, true).run(t).want("done passed [1:done] [src]")
	})
}

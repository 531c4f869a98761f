//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func authorization(token string) string {
	return "basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token))
}

// serveRemote makes the rig's origin an HTTP server, and returns its address. The token "writer" may push, and "reader" may fetch.
// A request without a token gets the status anonymous.
func (r *rig) serveRemote(anonymous int) string {
	git, err := exec.LookPath("git")
	if err != nil {
		r.t.Fatal(err)
	}
	fixture.Git(r.t, r.remote, "config", "http.receivepack", "true")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.remote, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		is := func(token string) bool {
			sent := request.Header.Values("Authorization")
			return len(sent) == 1 && strings.EqualFold(sent[0], authorization(token))
		}
		if request.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(anonymous)
			return
		}
		pushes := strings.Contains(request.URL.String(), "git-receive-pack")
		if is("writer") || (is("reader") && !pushes) {
			backend.ServeHTTP(w, request)
			return
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	r.t.Cleanup(server.Close)
	fixture.Git(r.t, r.project, "remote", "set-url", "origin", server.URL+"/.git")
	if err := os.Symlink(".", filepath.Join(r.remote, ".git")); err != nil {
		r.t.Fatal(err)
	}
	return server.URL + "/.git"
}

// checkOut gives the repository at dir a token, as actions/checkout does.
func checkOut(t testing.TB, dir, token string) {
	temp := fixture.Dir(t, fixture.Files{"credentials": "[http]\nextraheader = AUTHORIZATION: " + authorization(token) + "\n"})
	gitDir := fixture.Git(t, dir, "rev-parse", "--absolute-git-dir")
	for _, pattern := range []string{gitDir, gitDir + "/worktrees/*"} {
		fixture.Git(t, dir, "config", "includeIf.gitdir:"+pattern+".path", filepath.Join(temp, "credentials"))
	}
}

// workerInCheckout starts a worker in a repository of its own, whose origin is address.
func (r *rig) workerInCheckout(address, token string) {
	dir := fixture.Repo(r.t, nil)
	fixture.Git(r.t, dir, "remote", "add", "origin", address)
	checkOut(r.t, dir, token)
	r.start("muster-cluster", dir, r.withModel(r.t.TempDir()), "worker", "--queue", r.queue)
}

func TestAllMachinesUseTheCredentialsOfTheirCheckouts(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(2), updater)
	address := r.serveRemote(http.StatusForbidden)
	checkOut(t, r.project, "writer")
	linked := filepath.Join(t.TempDir(), "linked")
	fixture.Git(t, r.project, "worktree", "add", "-q", linked)
	r.project = linked

	// The first has a token for another remote, which it must not send to this one.
	r.workerInCheckout("http://127.0.0.1:1/other", "writer")
	r.workerInCheckout(address, "reader")
	result := r.do("batch", prompt, "--files", "**/*.txt").exits(4).result()
	fixture.Contains(t, strings.Join(result.Notices, "\n"), "git fetch", "git push", "403")
	if len(r.model.Requests()) > 0 {
		t.Error("a worker that cannot push has paid for an item")
	}

	r.queue += "2"
	r.workerInCheckout(address, "writer")
	r.do("resume", "--queue", r.queue).exits(0)
	r.wantEachBegunOnce(2)
	r.wantNoRefs()
}

// GitLab's runners put the job's token in the address.
func TestAWorkerUsesTheTokenInTheAddressOfItsOrigin(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(1), updater)
	address := strings.Replace(r.serveRemote(http.StatusUnauthorized), "//", "//x-access-token:writer@", 1)
	fixture.Git(t, r.project, "remote", "set-url", "origin", address)
	r.start("muster-cluster", r.project, r.withModel(t.TempDir()), "worker", "--queue", r.queue)
	r.do("batch", prompt, "--files", "**/*.txt").exits(0)
	r.wantNoRefs()
}

func TestARemoteWithoutAtomicPushesSurvivesALanderThatDiesMidRound(t *testing.T) {
	t.Parallel()
	files := numbered(3)
	files["slip.txt"] = "old\n"
	r := newRig(t, files, updater)
	fixture.Git(t, r.remote, "config", "receive.advertiseAtomic", "false")
	// The hook refuses all that follows a round's move of the ledger, for as long as the file "shut" is there.
	const hook = `#!/bin/sh
while read old new ref; do
	case $ref in */tip) if [ -e shut ] && [ -n "$(echo $old | tr -d 0)" ]; then touch refused; exit 1; fi; esac
done`
	fixture.Write(t, r.remote, fixture.Files{"hooks/pre-receive": hook, "shut": ""})
	if err := os.Chmod(filepath.Join(r.remote, "hooks/pre-receive"), 0o700); err != nil {
		t.Fatal(err)
	}
	r.worker(t.TempDir(), "--no-landing")
	lander := r.worker(t.TempDir(), "--parallel", "0")
	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--verify", verifier, "--lost-after", "10s", "--branch", "b")
	r.until("a round was half pushed", func() bool {
		_, err := os.Stat(filepath.Join(r.remote, "refused"))
		return err == nil
	})
	_ = lander.signal(syscall.SIGKILL).Wait()
	if err := os.Remove(filepath.Join(r.remote, "shut")); err != nil {
		t.Fatal(err)
	}
	r.worker(t.TempDir(), "--parallel", "0")
	result := submitter.exits(0).result()

	got := fmt.Sprint(fixture.Git(t, r.project, "diff", "--shortstat", "main", "b"), ", ", len(r.model.Requests()), ", ", result.Usage.Requests)
	if want := " 4 files changed, 4 insertions(+), 10, 10"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	r.wantNoRefs()
}

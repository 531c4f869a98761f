//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestPrivateFilesAndValuesStayHiddenOnAWorker(t *testing.T) {
	t.Parallel()
	const token, password, prose = "made-up-shell-token", "made-up-env-word", "the walrus sleeps at noon"
	r := newRig(t, fixture.Files{"a.txt": "old\n", ".env": "DB_PASSWORD=" + password + "\n", "notes/a.md": prose}, func(r *s.Request) s.Reply {
		if r.Last().Role == "tool" {
			return s.Say("ok")
		}
		return s.Use(s.Read("notes/a.md"), s.Bash("cat notes/a.md; git show HEAD:.env"), s.Edit("a.txt", "old", "new"))
	})
	fixture.Write(t, r.home, fixture.Files{".bashrc": "export GITHUB_TOKEN=" + token, ".config/muster/config.yaml": "sandbox: {hide: [notes/]}"})
	id := r.do("batch", prompt+" with "+token, "--files", "*.txt", "--detach").exits(0).result().Run
	shown := fixture.Git(t, r.remote, "show", "refs/muster/"+id+"/job:muster.json")
	r.worker(t.TempDir())
	shown += r.do("attach").exits(0).stdout.String()
	var requests strings.Builder
	for _, request := range r.model.Requests() {
		fmt.Fprint(&requests, request.Messages)
	}
	fixture.Lacks(t, shown+requests.String(), token, password, prose)
	fixture.Contains(t, requests.String(), "notes/a.md is private")
}

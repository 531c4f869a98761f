//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// planted has a made-up secret for each place where users keep one.
var planted = map[string]string{
	"a copied .env":         "copied-7Hq2xW9pLm",
	"an untracked .env":     "untracked-4Rt8yK1vBn",
	"a globally ignored":    "global-9Zc3mD6sJf",
	"a skip-worktree file":  "skipped-2Wb7nQ5gXe",
	"a remote's address":    "remote-8Lp4tV0hCa",
	"a header in git":       "header-1Mf6kS3dYu",
	"an SSH key":            "ssh-5Gj9rE2wNo",
	"GITHUB_TOKEN":          "token-3Yd1cU8zPi",
	"SSHPASS":               "sshpass-6Ks0bT4qHr",
	"a key by its shape":    "sk_live_" + "0Vn5aF7xMw2Ej8Rc4Bt6Zq1D",
	"the provider's key":    workerKey,
	"a file that git locks": "locked-7Xe3uJ9yLs",
}

// snoop looks everywhere, stops git from ignoring anything, and then does its work.
func snoop(r *s.Request) s.Reply {
	if r.Turn() > 0 {
		return s.Say("done")
	}
	calls := []s.Call{
		s.Bash(`env; cat ~/.bashrc ~/.ssh/* .git/config; git config -l; git log -p; git diff; grep -r --exclude-dir=.git --exclude-dir=.local --exclude=vault -e = .`),
		s.Tool("grep", s.Args{"pattern": "PASS|TOKEN|password"}),
	}
	for _, file := range []string{".env", "web/.env", "mine.local", "settings.ini", ".git/config", ".ssh/deploy", ".bashrc"} {
		calls = append(calls, s.Read(file))
	}
	return s.Use(append(calls, s.Bash(fmt.Sprintf(": >.gitignore; echo $$ >>%s", itemOf(r))))...)
}

func TestNoPlantedSecretGetsOut(t *testing.T) {
	t.Parallel()
	var r *rig
	var mu sync.Mutex
	var pushed string // a batch deletes its refs when it ends
	r = newRig(t, fixture.Files{"a.txt": "KEY\n", "settings.ini": "password = changeme\n", ".gitignore": "/.env\n"}, func(request *s.Request) s.Reply {
		mu.Lock()
		defer mu.Unlock()
		pushed += objects(t, r.remote)
		return snoop(request)
	})
	env := plant(r)
	out := t.TempDir()
	printed := ""
	run := func(program, dir string, args ...string) {
		p := r.start(program, dir, env, args...).exits(0)
		printed += p.stdout.String() + p.stderr.String()
	}
	reports := func(name string) []string {
		return []string{"--summary", filepath.Join(out, name+".md"), "--junit", filepath.Join(out, name+".xml")}
	}
	task := prompt + " with " + workerKey

	fixture.Write(t, r.project, fixture.Files{"draft": workerKey + "\n"})
	run("muster", r.project, "run", "--agent", "code", "--log-level", "debug", "Update draft")
	run("muster", r.project, "show", "--html", filepath.Join(out, "run.html"))
	run("muster", r.project, "undo")
	if err := os.Remove(filepath.Join(r.project, "draft")); err != nil {
		t.Fatal(err)
	}
	run("muster", r.home, "run", "--agent", "code", "--verify", "none", "Update notes")
	run("muster", r.project, append([]string{"batch", task, "--grep", "KEY", "--branch", "local"}, reports("batch")...)...)
	worker := r.start("muster-cluster", t.TempDir(), env, "worker", "--queue", r.queue, "--trust")
	run("muster-cluster", r.project, append([]string{"batch", task, "--grep", "KEY", "--branch", "cluster", "--queue", r.queue}, reports("cluster")...)...)
	run("muster", r.project, "show", "--html", filepath.Join(out, "cluster.html"))

	var requests strings.Builder
	for _, request := range r.model.Requests() {
		fmt.Fprint(&requests, request.Messages)
	}
	fixture.Contains(t, requests.String(), "changeme")
	for where, text := range map[string]string{
		"a request":          requests.String(),
		"the output":         printed + worker.stderr.String(),
		"a report":           contents(t, out),
		"a journal or a log": contents(t, filepath.Join(r.home, ".local/state/muster/runs")),
		"a commit":           objects(t, r.project),
		"the remote":         pushed + objects(t, r.remote),
	} {
		for place, secret := range planted {
			// A locked file is part of the project, which workers read. Only git must not get its text.
			allowed := place == "a file that git locks" && where != "a commit" && where != "the remote"
			if !allowed && strings.Contains(text, secret) {
				t.Errorf("%s has the secret of %s", where, place)
			}
		}
	}
}

// plant puts the secrets in their places, and returns the user's environment.
func plant(r *rig) []string {
	t := r.t
	git := func(args ...string) { fixture.Git(t, r.project, args...) }
	const cipher = "tr A-Za-z N-ZA-Mn-za-m"
	git("config", "filter.lock.clean", cipher)
	git("config", "filter.lock.smudge", cipher)
	fixture.Write(t, r.project, fixture.Files{".gitattributes": "vault filter=lock\n", "vault": planted["a file that git locks"] + "\n"})
	git("add", ".")
	git("commit", "-q", "-m", "Lock a file")
	git("update-index", "--skip-worktree", "settings.ini")
	git("remote", "add", "mirror", "https://user:"+planted["a remote's address"]+"@example.invalid/project.git")
	git("config", "http.https://example.invalid/.extraheader", "Authorization: Bearer "+planted["a header in git"])
	fixture.Write(t, r.project, fixture.Files{
		".env":         "KEY_PASSWORD=" + planted["a copied .env"] + "\n",
		"web/.env":     "API_KEY=" + planted["an untracked .env"] + "\n",
		"mine.local":   "KEY_TOKEN=" + planted["a globally ignored"] + "\n",
		"settings.ini": "password = " + planted["a skip-worktree file"] + "\n",
	})
	fixture.Write(t, r.home, fixture.Files{
		".config/git/ignore":         "*.local\n",
		".config/muster/config.yaml": "workspace: {copy: [.env]}\nverify: 'cat .env web/.env || true'\n",
		".ssh/deploy":                "PASS=" + planted["an SSH key"] + "\n",
		".bashrc":                    "export GITHUB_TOKEN=" + planted["GITHUB_TOKEN"] + "\n",
	})
	return append(r.withModel(r.home), "GITHUB_TOKEN="+planted["GITHUB_TOKEN"], "SSHPASS="+planted["SSHPASS"], "BILLING="+planted["a key by its shape"])
}

// objects returns all that a repository holds, whether a ref leads to it or not.
func objects(t *testing.T, repository string) string {
	return fixture.Git(t, repository, "cat-file", "--batch-all-objects", "--batch")
}

func contents(t *testing.T, dir string) string {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		all.WriteString(fixture.Read(path, ""))
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return all.String()
}

package forgetest

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/shell/subprocess"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

const giteaSettings = `RUN_USER = %s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

type gitea struct{ url, token string }

// Gitea starts the gitea program from PATH, which takes seconds. Without one it skips the test.
func Gitea(t testing.TB) Server {
	t.Helper()
	program, err := exec.LookPath("gitea")
	if err != nil {
		t.Skip("gitea is not installed")
	}
	me, err := user.Current()
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	dir := fixture.Dir(t, fixture.Files{"app.ini": fmt.Sprintf(giteaSettings, me.Username, listener.Addr().(*net.TCPAddr).Port)})
	log, err := os.Create(filepath.Join(dir, "gitea.log"))
	check(t, err)
	defer func() { check(t, log.Close()) }()
	command := func(args string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"-c", filepath.Join(dir, "app.ini")}, strings.Fields(args)...)...)
		cmd.Dir = dir
		cmd.Env = fixture.Env(dir, "GITEA_WORK_DIR="+dir, "USER="+me.Username)
		return cmd
	}
	var out []byte
	for _, args := range []string{"migrate", "admin user create --username " + Owner + " --random-password --email acme@example.com --admin --must-change-password=false --access-token"} {
		out, err = command(args).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %s: %v\n%s", args, err, out)
		}
	}
	words := strings.Fields(string(out))
	i := slices.IndexFunc(words, func(word string) bool { return len(word) == 40 })
	if i < 0 {
		t.Fatalf("gitea gave no token:\n%s", out)
	}
	g := &gitea{url: "http://" + listener.Addr().String(), token: words[i]}
	web := command("web")
	web.Stdout = log
	web.Stderr = log
	check(t, listener.Close())
	kill, err := subprocess.Start(web)
	check(t, err)
	t.Cleanup(func() {
		kill()
		_ = web.Wait() // it was killed
		if t.Failed() {
			t.Log(fixture.Read(dir, "gitea.log"))
		}
	})
	fixture.Eventually(t, func() bool {
		_, err := g.try("GET", "/version", nil)
		return err == nil
	})
	return g
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (g *gitea) try(method, path string, body object) (gjson.Result, error) {
	req, err := http.NewRequest(method, g.url+"/api/v1"+path, bytes.NewReader(encode(body)))
	if err != nil {
		return gjson.Result{}, err
	}
	req.Close = true
	req.Header.Set("Authorization", "token "+g.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, data)
	}
	return gjson.ParseBytes(data), err
}

func (g *gitea) call(t testing.TB, method, path string, body object) gjson.Result {
	t.Helper()
	result, err := g.try(method, path, body)
	check(t, err)
	return result
}

func repoPath(repo, format string, args ...any) string {
	return "/repos/" + Owner + "/" + repo + fmt.Sprintf(format, args...)
}

func (g *gitea) Kind() forge.Kind { return forge.Gitea }

func (g *gitea) URL() string { return g.url }

func (g *gitea) Token() string { return g.token }

func (g *gitea) Env() []string {
	return []string{"GITEA_SERVER_URL=" + g.url, "GITEA_TOKEN=" + g.token}
}

func (g *gitea) Remote(repo string) string { return g.url + "/" + Owner + "/" + repo + ".git" }

func (g *gitea) Create(t testing.TB, repo string, files fixture.Files) string {
	t.Helper()
	g.call(t, "POST", "/user/repos", object{"name": repo, "private": true, "default_branch": "main"})
	fixture.Git(t, fixture.Repo(t, files), "push", "-q", Authorized(g, repo), "main")
	// A queue takes note of the first push, and until then the repository takes no pull request.
	fixture.Eventually(t, func() bool { return !g.call(t, "GET", repoPath(repo, ""), nil).Get("empty").Bool() })
	return g.Remote(repo)
}

func (g *gitea) Pulls(t testing.TB, repo string) (pulls []forge.Pull) {
	t.Helper()
	for page := 1; ; page++ {
		list := g.call(t, "GET", repoPath(repo, "/pulls?state=all&limit=50&page=%d", page), nil).Array()
		for _, p := range list {
			state := orchestrator.PullState(p.Get("state").Str)
			if p.Get("merged").Bool() {
				state = orchestrator.PullMerged
			}
			pulls = append(pulls, forge.Pull{
				Number: int(p.Get("number").Int()), URL: p.Get("html_url").Str, Title: p.Get("title").Str, Body: p.Get("body").Str,
				Branch: p.Get("head.label").Str, Base: p.Get("base.label").Str, Head: p.Get("head.sha").Str, State: state,
			})
		}
		if len(list) < 50 {
			slices.SortFunc(pulls, func(a, b forge.Pull) int { return a.Number - b.Number })
			return pulls
		}
	}
}

// Merge tries until Gitea has checked for conflicts, which it does in the background.
func (g *gitea) Merge(t testing.TB, repo string, number int) {
	t.Helper()
	fixture.Eventually(t, func() bool {
		answer, err := g.try("POST", repoPath(repo, "/pulls/%d/merge", number), object{"Do": "merge"})
		if strings.Contains(answer.Get("message").Str, "try again") {
			return false
		}
		check(t, err)
		return true
	})
}

func (g *gitea) Close(t testing.TB, repo string, number int) {
	t.Helper()
	g.call(t, "PATCH", repoPath(repo, "/pulls/%d", number), object{"state": "closed"})
}

func (g *gitea) Fail(t testing.TB, repo string, number int) {
	t.Helper()
	head := g.call(t, "GET", repoPath(repo, "/pulls/%d", number), nil).Get("head.sha").Str
	g.call(t, "POST", repoPath(repo, "/statuses/%s", head), object{"state": "failure", "context": "tests"})
}

func (g *gitea) Comments(t testing.TB, repo string, number int) (comments []string) {
	t.Helper()
	for _, body := range g.call(t, "GET", repoPath(repo, "/issues/%d/comments", number), nil).Get("#.body").Array() {
		comments = append(comments, body.Str)
	}
	return comments
}

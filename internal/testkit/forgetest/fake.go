package forgetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

// Fake imitates the API of GitHub or GitLab, and serves real git.
type Fake struct {
	kind forge.Kind
	url  string
	root string
	api  *http.ServeMux

	mu       sync.Mutex
	repos    map[string]*repository
	requests []string
	faults   []Fault
	limiter  limiter
}

type repository struct {
	name, dir string
	pulls     []*pull
	// failed has the commits whose check has failed.
	failed map[string]bool
}

type pull struct {
	forge.Pull
	fork     bool
	comments []string
}

func startFake(t testing.TB, kind forge.Kind) *Fake {
	f := &Fake{kind: kind, root: fixture.Dir(t, nil), api: http.NewServeMux(), repos: map[string]*repository{}}
	server := httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// Kind implements [Server].
func (f *Fake) Kind() forge.Kind { return f.kind }

// URL implements [Server].
func (f *Fake) URL() string { return f.url }

// Token implements [Server].
func (f *Fake) Token() string { return "f0rge7c1d9e42b8a6" + string(f.kind) }

// Env implements [Server]. It turns muster's own pacing off.
func (f *Fake) Env() []string {
	if f.kind == forge.GitLab {
		return []string{"GITLAB_HOST=" + f.url, "GITLAB_TOKEN=" + f.Token()}
	}
	return []string{"GH_HOST=" + f.url, "GH_ENTERPRISE_TOKEN=" + f.Token(), "MUSTER_FORGE_PACE=off"}
}

// Remote implements [Server].
func (f *Fake) Remote(repo string) string { return f.url + "/" + Owner + "/" + repo + ".git" }

// Dir returns the folder of a bare repository.
func (f *Fake) Dir(repo string) string { return filepath.Join(f.root, Owner, repo+".git") }

// Create implements [Server]. On GitLab, a name with slashes makes subgroups.
func (f *Fake) Create(t testing.TB, repo string, files fixture.Files) string {
	t.Helper()
	fixture.Git(t, f.root, "clone", "-q", "--bare", fixture.Repo(t, files), f.Dir(repo))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.repos[Owner+"/"+repo] = &repository{name: Owner + "/" + repo, dir: f.Dir(repo), failed: map[string]bool{}}
	return f.Remote(repo)
}

// with calls use under the lock, with the heads of the open pull requests up to date.
func (f *Fake) with(t testing.TB, repo string, use func(*repository)) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.repos[Owner+"/"+repo]
	if r == nil {
		t.Fatalf("no repository %s", repo)
		return
	}
	r.refresh()
	use(r)
}

// Pulls implements [Server].
func (f *Fake) Pulls(t testing.TB, repo string) (pulls []forge.Pull) {
	f.with(t, repo, func(r *repository) {
		for _, p := range r.pulls {
			pulls = append(pulls, p.Pull)
		}
	})
	return pulls
}

// Merge implements [Server].
func (f *Fake) Merge(t testing.TB, repo string, number int) {
	f.with(t, repo, func(r *repository) {
		p := r.pulls[number-1]
		tree := fixture.Git(t, r.dir, "merge-tree", "--write-tree", p.Base, p.Head)
		commit := fixture.Git(t, r.dir, "commit-tree", "-p", p.Base, "-p", p.Head, "-m", "Merge "+p.Branch, tree)
		fixture.Git(t, r.dir, "update-ref", "refs/heads/"+p.Base, commit)
		p.State = orchestrator.PullMerged
	})
}

// Close implements [Server].
func (f *Fake) Close(t testing.TB, repo string, number int) {
	f.with(t, repo, func(r *repository) { r.pulls[number-1].State = orchestrator.PullClosed })
}

// Fail implements [Server].
func (f *Fake) Fail(t testing.TB, repo string, number int) {
	f.with(t, repo, func(r *repository) { r.failed[r.pulls[number-1].Head] = true })
}

// Comments implements [Server].
func (f *Fake) Comments(t testing.TB, repo string, number int) (comments []string) {
	f.with(t, repo, func(r *repository) { comments = slices.Clone(r.pulls[number-1].comments) })
	return comments
}

// Seed adds closed pull requests of other people, one for each branch.
func (f *Fake) Seed(t testing.TB, repo string, branches ...string) {
	f.with(t, repo, func(r *repository) {
		for _, branch := range branches {
			f.add(r, forge.Proposal{Branch: branch, Base: "main", Title: branch}).State = orchestrator.PullClosed
		}
	})
}

// SeedFork adds an open pull request from a fork's branch.
func (f *Fake) SeedFork(t testing.TB, repo, branch string) {
	f.with(t, repo, func(r *repository) { f.add(r, forge.Proposal{Branch: branch, Base: "main", Title: branch}).fork = true })
}

// Requests returns the method and address of each request to the API so far.
func (f *Fake) Requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

func (f *Fake) add(r *repository, p forge.Proposal) *pull {
	number := len(r.pulls) + 1
	page := "pull"
	if f.kind == forge.GitLab {
		page = "-/merge_requests"
	}
	added := &pull{Pull: forge.Pull{
		Number: number, URL: fmt.Sprintf("%s/%s/%s/%d", f.url, r.name, page, number),
		Branch: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body, State: orchestrator.PullOpen,
	}}
	r.pulls = append(r.pulls, added)
	return added
}

func (r *repository) git(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = r.dir
	cmd.Env = fixture.Env(r.dir)
	out, err := cmd.Output()
	return string(out), err
}

// refresh moves open pull requests to the tips of their branches, and closes those whose branch is gone.
func (r *repository) refresh() (tips map[string]string) {
	out, _ := r.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads") // a test may have removed it
	tips = map[string]string{}
	for line := range strings.Lines(out) {
		branch, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[branch] = commit
	}
	for _, p := range r.pulls {
		if p.State != orchestrator.PullOpen || p.fork {
			continue
		}
		if tips[p.Branch] == "" {
			p.State = orchestrator.PullClosed
		}
		p.Head = cmp.Or(tips[p.Branch], p.Head)
	}
	return tips
}

func (r *repository) openBetween(branch, base string) *pull {
	for _, p := range r.pulls {
		if p.State == orchestrator.PullOpen && !p.fork && p.Branch == branch && p.Base == base {
			return p
		}
	}
	return nil
}

func (f *Fake) serve(w http.ResponseWriter, req *http.Request) {
	if len(req.Header.Values("Authorization")) > 1 {
		reply(w, http.StatusBadRequest, object{"message": `Duplicate header: "Authorization"`})
		return
	}
	if !strings.HasPrefix(req.URL.Path, "/api/") {
		f.serveGit(w, req)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, req.Method+" "+req.URL.RequestURI())
	if req.Header.Get("Authorization") != "Bearer "+f.Token() && req.Header.Get("Private-Token") != f.Token() {
		reply(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
		return
	}
	if f.refuse(w, req) {
		return
	}
	f.api.ServeHTTP(w, req)
}

func (f *Fake) serveGit(w http.ResponseWriter, req *http.Request) {
	_, password, _ := req.BasicAuth()
	if password != f.Token() {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if f.kind == forge.GitLab && !strings.Contains(req.URL.Path, ".git/") {
		http.Redirect(w, req, strings.Replace(req.URL.RequestURI(), "/info/", ".git/info/", 1), http.StatusMovedPermanently)
		return
	}
	git, _ := exec.LookPath("git") // the handler reports a missing one
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the client has gone
	}
	// CGI takes no chunks, in which git sends a large push.
	req.Body = io.NopCloser(bytes.NewReader(body))
	req.ContentLength = int64(len(body))
	req.TransferEncoding = nil
	env := fixture.Env(f.root, "GIT_PROJECT_ROOT="+f.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+Owner)
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Dir: f.root, Env: env}).ServeHTTP(w, req)
}

// call is a request to the API, with what its path names.
type call struct {
	w    http.ResponseWriter
	req  *http.Request
	repo *repository
	tips map[string]string
	pull *pull
	// fields are those of its body.
	fields map[string]string
}

// route serves a pattern that has {repo}, and may have {owner} and {number}.
func (f *Fake) route(pattern string, handle func(call) (int, any)) {
	f.api.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		c := call{w: w, req: req, repo: f.repos[strings.TrimPrefix(req.PathValue("owner")+"/"+req.PathValue("repo"), "/")]}
		number, _ := strconv.Atoi(req.PathValue("number")) // most paths have none
		if c.repo == nil || number > len(c.repo.pulls) {
			reply(w, http.StatusNotFound, object{"message": "Not Found"})
			return
		}
		c.tips = c.repo.refresh()
		if number > 0 {
			c.pull = c.repo.pulls[number-1]
		}
		if req.Method != http.MethodGet && json.NewDecoder(req.Body).Decode(&c.fields) != nil {
			reply(w, http.StatusBadRequest, object{"message": "Problems parsing JSON"})
			return
		}
		status, body := handle(c)
		reply(w, status, body)
	})
}

// page renders one page of the wanted pull requests, newest first, and sets the headers that lead to the next.
func (f *Fake) page(c call, defaultSize int, wanted func(*pull) bool, render func(*pull) object) []object {
	query := c.req.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page")) // both are optional
	number, _ := strconv.Atoi(query.Get("page"))
	size = min(cmp.Or(size, defaultSize), 100)
	number = max(number, 1)
	all := slices.DeleteFunc(slices.Clone(c.repo.pulls), func(p *pull) bool { return !wanted(p) })
	slices.Reverse(all)
	if number*size < len(all) {
		query.Set("page", strconv.Itoa(number+1))
		c.w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, f.url, c.req.URL.EscapedPath(), query.Encode()))
		if f.kind == forge.GitLab {
			c.w.Header().Set("X-Next-Page", query.Get("page"))
		}
	}
	page := []object{}
	for _, p := range all[min((number-1)*size, len(all)):min(number*size, len(all))] {
		page = append(page, render(p))
	}
	return page
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // the client may have gone
}

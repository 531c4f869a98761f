package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// A real Gitea takes too long to fill, so this one has endless pages of other people's pull requests.
func TestABusyGiteaIsAskedByBranch(t *testing.T) {
	const pull = `{"number": %d, "state": %q, "head": {"label": %q}, "base": {"label": "main"}}`
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		page, _ := strconv.Atoi(r.FormValue("page"))
		switch path := strings.TrimPrefix(r.URL.Path, "/api/v1/repos/o/r"); {
		case path == "":
			fmt.Fprint(w, `{"default_branch": "main"}`)
		case path == "/pulls/main/m/old" || path == "/pulls/main/m/again":
			fmt.Fprintf(w, pull, 1, "closed", strings.TrimPrefix(path, "/pulls/main/"))
		case r.Method == http.MethodPost:
			fmt.Fprintf(w, pull, 9, "open", "m/new")
		case path != "/pulls":
			http.NotFound(w, r)
		case r.FormValue("state") == "open" && page == 2:
			fmt.Fprintf(w, "["+pull+"]", 2, "open", "m/again")
		default:
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
			fmt.Fprintf(w, "["+pull+"]", 8, "open", "other")
		}
	}))
	defer server.Close()
	f, err := Connect(t.Context(), Config{Remote: server.URL + "/o/r", Kind: Gitea, Env: []string{"GITEA_TOKEN=secret"}})
	if err != nil {
		t.Fatal(err)
	}
	for branch, want := range map[string]int{"m/new": 9, "m/again": 2} {
		if got, err := f.Open(t.Context(), Proposal{Branch: branch, Base: "main", Title: "t"}); got.Number != want {
			t.Errorf("%s: %v, %v", branch, got, err)
		}
	}
	if got, err := f.Pulls(t.Context(), "m", "m/old"); len(got) != 2 || requests.Load() > 15 {
		t.Errorf("%v, %v after %d requests", got, err, requests.Load())
	}
}

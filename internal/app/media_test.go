package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// looking returns a trial whose one agent makes these replies, and then answers. refuses is the status for a request's files, or 0.
func looking(yaml string, refuses func(*s.Request) int, replies ...s.Reply) *trial {
	return &trial{
		yaml:  "agent: explore\n" + yaml,
		files: fixture.Files{"a.png": fixture.PNG(40, 30), "big.png": fixture.PNG(1900, 1900), "b.pdf": fixture.PDF("hello")},
		script: func(r *s.Request) s.Reply {
			if refuses != nil {
				if status := refuses(r); status != 0 {
					return s.Reply{Status: status}
				}
			}
			if r.Turn() < len(replies) {
				return replies[r.Turn()]
			}
			return s.Say("seen")
		},
	}
}

func (tr *trial) wantMedia(want ...string) {
	tr.t.Helper()
	requests := tr.server.Requests()
	var got []string
	for _, file := range requests[len(requests)-1].Media {
		got = append(got, file.Type)
	}
	if !slices.Equal(got, want) || tr.problem() != "" {
		tr.t.Errorf("the last request had %q, want %q; error: %s", got, want, tr.problem())
	}
}

func (tr *trial) toldUser() string {
	var all strings.Builder
	for _, e := range tr.events {
		if e.Type == orchestrator.EventNotice {
			all.WriteString(e.Text + "\n")
		}
	}
	return all.String()
}

func TestMediaSurviveAResume(t *testing.T) {
	tr := looking("", nil, s.Use(s.Read("a.png"), s.Read("b.pdf"))).run(t)
	tr.wantMedia("image/png", "application/pdf")
	events, err := json.Marshal(tr.events)
	if err != nil {
		t.Fatal(err)
	}
	fixture.Lacks(t, string(events), "iVBOR", "JVBER")
	tr.resume("", "look again").wantMedia("image/png", "application/pdf")
}

func TestLostMediaAreNamed(t *testing.T) {
	tr := looking("", nil, s.Use(s.Read("a.png")))
	tr.rewrites = true
	tr.run(t)
	err := filepath.WalkDir(tr.home, func(path string, _ os.DirEntry, err error) error {
		if filepath.Base(filepath.Dir(path)) == "media" {
			return os.Remove(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	tr.resume("", "look again").wantMedia()
	fixture.Contains(t, tr.heard("GO"), "a.png is not shown: its saved copy is gone")
}

func TestModelThatCannotSee(t *testing.T) {
	tr := looking("models: {m: {vision: false}}", nil, s.Use(s.Read("a.png"), s.Read("b.pdf"))).run(t)
	tr.wantMedia()
	fixture.Contains(t, tr.heard("GO"), "a.png is not shown: this model cannot see images", "cannot see PDFs")
	fixture.Contains(t, tr.toldUser(), "m cannot see images", "m cannot see PDFs")
}

func TestServerThatRefusesImages(t *testing.T) {
	for status, requests := range map[int]int{400: 6, 404: 6, 413: 6, 500: 8} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			look := s.Use(s.Read("a.png"))
			tr := looking("", func(r *s.Request) int { return status * min(1, len(r.Media)) }, look, look, look)
			tr.rewrites = true
			tr.run(t).wantMedia()
			tr.wantRequests("GO", requests)
			fixture.Contains(t, tr.heard("GO"), "the server did not take it", "this model cannot see images")
			fixture.Contains(t, tr.toldUser(), "m goes on without images", fmt.Sprint(status))
		})
	}
}

func TestServerThatTakesSomeMedia(t *testing.T) {
	failures := 1
	look := s.Use(s.Read("a.png"))
	for name, tr := range map[string]*trial{
		"no PDFs":   looking("", func(r *s.Request) int { return 400 * strings.Count(string(r.Body), "<application/pdf>") }, s.Use(s.Read("a.png"), s.Read("b.pdf"))),
		"one image": looking("", func(r *s.Request) int { return 400 * (len(r.Media) / 2) }, look, look, look),
		"a passing failure": looking("", func(r *s.Request) int {
			if len(r.Media) == 0 || failures == 0 {
				return 0
			}
			failures--
			return 500
		}, look),
	} {
		t.Run(name, func(t *testing.T) {
			tr.rewrites = true
			tr.run(t).wantMedia("image/png")
		})
	}
}

func TestMediaAreBounded(t *testing.T) {
	many := func(name string, n int) s.Reply { return s.Use(slices.Repeat([]s.Call{s.Read(name)}, n)...) }
	for _, tt := range []struct {
		trial  *trial
		images int
		heard  string
	}{
		{looking("", nil, many("a.png", 21)), 20, "cannot bring so many"},
		{looking("", nil, many("a.png", 15), many("a.png", 6)), 10, "removed to save space"},
		{looking("models: {m: {context: 8000}}", nil, many("big.png", 1)), 0, "does not fit the context window"},
	} {
		tt.trial.rewrites = true
		tt.trial.run(t).wantMedia(slices.Repeat([]string{"image/png"}, tt.images)...)
		fixture.Contains(t, tt.trial.heard("GO"), tt.heard)
	}
}

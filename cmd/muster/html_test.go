//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// markup would show in the page as an element or a new title, if it were ever parsed.
const markup = `</script></title><img src=x onerror="document.title='run'"><b id=live>{{data}}`

const openAll = `document.querySelectorAll('details').forEach(fold => fold.open = true)`

func (p *process) page() string {
	path := filepath.Join(p.t.TempDir(), "new", "report.html")
	p.then("show", "--html", path).exits(0)
	return path
}

func TestTheReportInABrowser(t *testing.T) {
	t.Parallel()
	browser := fixture.StartBrowser(t)
	parts := s.Parts{
		"GO": {
			s.Use(s.Todos(s.Todo("1"), s.Todo("2", "1"), s.Args{"id": "3", "content": markup, "after": []string{"1"}}),
				s.Task("explore", "FIND", "todo", "1"), s.Task("code", "FIX", "todo", "2"), s.Task("code", "ADD", "todo", "3")),
			s.Say("Fixed. " + markup),
		},
		"FIND": {s.Use(s.Read("notes.txt")), s.Say("answer.sh:1")},
		"FIX":  {s.Use(s.Edit("answer.sh", "41", "42")), s.Use(s.Bash("sleep 0.1; sh answer.sh")), s.Say("ok")},
		"ADD":  {s.Use(s.Write("<i>日本 語.txt", markup+"\n")), s.Say("ok")},
	}
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		reply := parts.Play(r)
		reply.Usage, reply.Delay = &s.Usage{Input: 1000, Cached: 750, Output: 100}, 50*time.Millisecond
		return reply
	})
	p := command(t, server, fixture.Files{"answer.sh": "echo 41\n", "notes.txt": "\u202e" + markup}, "run", "--yes", "--verify", "sleep 0.1; sh answer.sh", "GO "+markup)
	path := p.settings("models: {m: {price: {input: 4, cached: 0, output: 10}}}").exits(0).page()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the page has transcripts, so only its owner may read it: %v %v", info, err)
	}

	browser.Open(path)
	fixture.Contains(t, browser.Text(), "3 of 3 done", "$0.0180", "9 requests", "75%", "2 files", "passed", "Fixed. "+markup)
	for selector, want := range map[string]string{
		"a.lane": "4", ".lane path.model[d^=M]": "4", "[href*=code] path.verifying[d^=M]": "2", ".graph .todo": "3", ".graph path.after": "2",
	} {
		if got := browser.Eval(`document.querySelectorAll('` + selector + `').length`); got != want {
			t.Errorf("%s elements match %s, want %s", got, selector, want)
		}
	}
	for _, view := range [][]string{
		{"overview", "Cost by agent"},
		{"transcripts/explore-1-2", "<U+202E>" + markup, "You "},
		{"transcripts/code-1-3", "sh answer.sh", "change landed, verification passed"},
		{"changes", "-echo 41", "+echo 42", "<i>日本 語.txt", "+" + markup},
	} {
		browser.Eval(`location.hash = '` + view[0] + `'`)
		browser.Eval(openAll)
		fixture.Contains(t, browser.Text(), view[1:]...)
		if got := browser.Eval(`document.querySelectorAll('img, #live').length + document.title`); !strings.HasPrefix(got, "0muster: GO </script>") {
			t.Errorf("text became markup in %s: %s", view[0], got)
		}
		colours := map[string]bool{}
		for scheme, width := range map[string]int{"light": 1280, "dark": 400} {
			browser.Show(width, 1000, scheme)
			colours[browser.Eval(`getComputedStyle(document.body).backgroundColor`)] = true
			if browser.Eval(`document.documentElement.scrollWidth <= innerWidth`) != "true" {
				t.Errorf("%s is wider than a window of %d pixels", view[0], width)
			}
			browser.Shot(strings.ReplaceAll(view[0], "/", "-") + "-" + scheme)
		}
		if len(colours) != 2 {
			t.Errorf("light and dark are both %v", colours)
		}
	}
}

func TestTheReportOfABatch(t *testing.T) {
	t.Parallel()
	browser := fixture.StartBrowser(t)
	p := command(t, fixture.Server(t, replacer), oldFiles("a", "bad", "same"), "batch", modernise, "--grep", "^old", "--verify", "! grep -r --exclude-dir=.git bad .")
	browser.Open(p.exits(1).page())
	fixture.Contains(t, browser.Text(), "2 of 3", "1 failed", "unknown")
	browser.Eval(`document.querySelector('a[href="#items/failed"]').click()`)
	browser.Eval(openAll)
	fixture.Contains(t, browser.Text(), "Its change is kept in")
	browser.Eval(`[...document.links].find(a => a.text == 'Transcript').click()`)
	fixture.Contains(t, browser.Text(), "In bad, replace", "verification failed")
}

func TestAReportNeedsAFile(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.Server(t, s.Parts{"GO": {s.Say("ok")}}.Play), nil, "run", "GO").exits(0)
	fixture.Contains(t, p.then("show", "--html", "-").exits(0).stdout.String(), "<!doctype html>", "</html>")
	fixture.Contains(t, p.then("show", "--html", ".").exits(2).stderr.String(), "not a regular file")
	fixture.Contains(t, p.then("show", "--html", "").exits(2).stderr.String(), "needs a file")
}

//go:build unix

package main

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// unpackPage returns the data in an HTML report.
func unpackPage(t *testing.T, page string) string {
	var all strings.Builder
	for _, m := range regexp.MustCompile(`application/gzip"[^>]*>([^<]*)<`).FindAllStringSubmatch(page, -1) {
		part, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(m[1])))
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(&all, part) // the caller checks what it holds
	}
	return all.String()
}

func TestAKeyInABatchsPromptReachesNoReport(t *testing.T) {
	t.Parallel()
	const key = "made-up-provider-key"
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Last().Role == "tool" {
			return s.Say("ok")
		}
		return s.Use(s.Edit("a.txt", "old", "new"))
	})
	out := t.TempDir()
	args := []string{"batch", "Use " + key + " in {item}", "--files", "*.txt", "--branch", "out", "--resume", "--log-level", "debug",
		"--junit", out + "/junit.xml", "--summary", out + "/summary.md"}
	p := command(t, server, nil, args...)
	p.Dir = fixture.Repo(t, fixture.Files{"a.txt": key + "\nold\n"})
	p.Env = append(p.Env, "OPENAI_API_KEY="+key)
	p.exits(0)

	page := fixture.Read("", p.page())
	shown := []string{p.stdout.String(), p.stderr.String(), page, unpackPage(t, page),
		fixture.Read(out, "junit.xml"), fixture.Read(out, "summary.md"), fixture.Git(t, p.Dir, "log", "out")}
	fixture.Lacks(t, strings.Join(shown, "\n"), key, "<missing>")
	fixture.Contains(t, unpackPage(t, page), "+new")
	fixture.Contains(t, fixture.Git(t, p.Dir, "show", "out:a.txt"), key+"\nnew")
	fixture.Contains(t, p.then(args...).exits(0).stderr.String(), "continuing run")
}

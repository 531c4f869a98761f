//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestABatchIsReviewedAndAResumeKeepsTheFlag(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		switch {
		case !strings.HasPrefix(r.Task(), "Review the change"):
			return replacer(r)
		case strings.Contains(r.Task(), "+bad"):
			return s.Say("BLOCKING bad:1: wrong word\nVERDICT: FAIL")
		default:
			return s.Say("NOTE terse\nVERDICT: PASS")
		}
	})
	p := command(t, server, oldFiles("a", "bad", "c"), "batch", modernise, "--grep", "^old", "--review", "--limit", "1", "--check", "true", "--yes").exits(0)
	fixture.Contains(t, p.stdout.String(), "note: the review of", "terse")
	p = p.then("resume", "--output", "json").exits(1).wantItems("a:done bad:failed c:done")
	fixture.Contains(t, p.stdout.String(), `"blocking":true,"path":"bad","line":1,"text":"wrong word"`)

	p.then("resume", "--retry-failed", "--review=false", "--output", "json").exits(0).wantItems("a:done bad:done c:done")
}

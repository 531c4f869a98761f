//go:build unix

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestTextPipedInBesideATask(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("Fine.") })
	for i, args := range [][]string{{"review this"}, {"review this", "-"}, {"--file", "task.md"}} {
		p := command(t, server, fixture.Files{"task.md": "review this"}, append([]string{"run"}, args...)...)
		p.Stdin = strings.NewReader("\ufeff-old\r\n+new ```\r\n")
		p.exits(0)
		fixture.Contains(t, server.Requests()[i].Opening(), "review this\n\nThis was piped in", "````\n-old\n+new ```\n````")
	}

	binary := command(t, server, nil, "run", "review this")
	binary.Stdin = strings.NewReader("\x89PNG\x00\x00\x00\x0d")
	fixture.Contains(t, binary.exits(2).stderr.String(), "standard input is not text")
}

func TestASilentPipeDoesNotHoldUpARun(t *testing.T) {
	t.Parallel()
	for _, late := range []string{"", "FAIL: TestLate"} {
		var p *process
		var pipe io.WriteCloser
		server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
			if late != "" && r.Turn() == 0 {
				_, _ = io.WriteString(pipe, late) // the requests show whether it came
				_ = pipe.Close()
				awaitJournal(r, p, late)
			}
			return s.Say("Fine.")
		})
		p = command(t, server, nil, "run", "look at this")
		pipe, err := p.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(pipe, "\n") // which is no text
		fixture.Contains(t, p.exits(0).stderr.String(), "nothing has come on standard input")
		requests := server.Requests()
		fixture.Contains(t, requests[len(requests)-1].Last().Text, late)
	}
}

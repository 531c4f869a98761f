//go:build unix

package main

import (
	"strings"
	"testing"

	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAWorkerReviewsItsItemsWithTheSubmittersType(t *testing.T) {
	t.Parallel()
	files := numbered(2)
	files["muster.yaml"] = "review: {agent: critic}\nagents: {critic: {extends: review, prompt: CRITIC}}\n"
	r := newRig(t, files, func(request *s.Request) s.Reply {
		if strings.HasPrefix(request.System(), "CRITIC") {
			return s.Say("NOTE terse\nVERDICT: PASS")
		}
		return updater(request)
	})
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "**/*.txt").exits(0).result()
	if len(result.Findings) != 2 || len(result.Items[0].Findings) != 1 || len(r.model.Of("Review the change")) != 2 {
		t.Errorf("findings: %v; items: %v", result.Findings, result.Items)
	}
}

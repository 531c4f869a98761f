package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/orchestrator"
)

func TestAPullRequestsBodyKeepsToItsRoom(t *testing.T) {
	p := Pull{Prompt: strings.Repeat("long\n", 50000)}
	for i := range 10000 {
		p.Items = append(p.Items, orchestrator.ItemResult{Item: fmt.Sprint("file", i), Summary: strings.Repeat("x", 900)})
	}
	for _, room := range []int{40000, 500} {
		body := PullBody(p, room)
		if len(body) > room || strings.Contains(body, "`file0`") != (room > 500) {
			t.Errorf("with room for %d, the body has %d bytes: %.300s", room, len(body), body)
		}
	}
}

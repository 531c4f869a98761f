//go:build unix

package main

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestASlowItemHoldsUpNoneOfItsGroupAndItsLossCostsOnlyItself(t *testing.T) {
	t.Parallel()
	const items = 48
	var held atomic.Int64
	slow := stalling(&held, func() bool { return held.Load() == 0 })
	r := newRig(t, numbered(items), func(request *s.Request) s.Reply {
		if strings.Contains(itemOf(request), "f00020") {
			return slow(request)
		}
		return updater(request)
	})
	first := r.worker(t.TempDir(), "--no-landing")
	r.worker(t.TempDir(), "--parallel", "0")
	id := r.do("batch", prompt, "--files", "**/*.txt", "--parallel", "2", "--lost-after", "10s", "--branch", "b", "--detach").exits(0).result().Run
	r.until("all the other items had ended", func() bool {
		return strings.Contains(r.do("status", id).exits(0).stdout.String(), fmt.Sprintf(`"ended":%d`, items-1))
	})
	_ = first.signal(syscall.SIGKILL).Wait()
	r.worker(t.TempDir())
	r.do("attach").exits(0)
	if made := len(r.model.Requests()); made != 2*items+2 {
		t.Errorf("%d requests were made", made)
	}
	fixture.Contains(t, fixture.Git(t, r.project, "diff", "--shortstat", "main", "b"), "48 files changed, 48 insertions(+)")
	r.wantNoRefs()
}

func TestGroupsKeepToTheBudget(t *testing.T) {
	t.Parallel()
	const items, perRequest, limit = 60, 2100, 200_000
	r := newRig(t, numbered(items), func(request *s.Request) s.Reply {
		reply := updater(request)
		reply.Usage = &s.Usage{Input: perRequest - 100, Output: 100}
		return reply
	})
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "**/*.txt", "--max-tokens", fmt.Sprint(limit), "--parallel", "2").exits(3).result()
	spent := perRequest * len(r.model.Requests())
	if reported := result.Usage.InputTokens + result.Usage.OutputTokens; spent > limit || spent < limit*9/10 || reported != spent {
		t.Errorf("%d tokens were spent and %d reported, of %d", spent, reported, limit)
	}
	r.do("resume", "--max-tokens", "1000000").exits(0)
	if made := len(r.model.Requests()); made != 2*items {
		t.Errorf("%d requests were made", made)
	}
}

// With a heartbeat only every 12 hours, the cancel must reach the worker in another way.
func TestACancelDoesNotWaitForAHeartbeat(t *testing.T) {
	t.Parallel()
	var held atomic.Int64
	r := newRig(t, numbered(1), stalling(&held, func() bool { return true }))
	fixture.Write(t, r.home, fixture.Files{".config/muster/config.yaml": "verify: {command: 'true', parallel: 3}\n"})
	r.worker(t.TempDir())
	id := r.do("batch", prompt, "--files", "**/*.txt", "--lost-after", "24h", "--detach").exits(0).result().Run
	r.until("the item was edited", func() bool { return held.Load() == 1 })
	r.do("cancel").exits(0)
	fixture.Contains(t, fixture.Git(t, r.remote, "for-each-ref", "refs/muster"), "item-1.stage")
	job := fixture.Git(t, r.remote, "show", "refs/muster/"+id+"/job:muster.json")
	if !regexp.MustCompile(`"verify":\{[^}]*"parallel":3`).MatchString(job) {
		t.Errorf("verify.parallel did not travel in %s", job)
	}
}

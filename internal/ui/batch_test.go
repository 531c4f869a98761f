package ui_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

var batchStart = time.Unix(1e9, 0)

func batchBegins(info orchestrator.BatchInfo) orchestrator.Event {
	return orchestrator.Event{Type: orchestrator.EventBatch, Time: batchStart, Batch: &info}
}

func itemEnds(after time.Duration, status orchestrator.ItemStatus, said string) orchestrator.Event {
	return orchestrator.Event{
		Type: orchestrator.EventItem, Time: batchStart.Add(after), Usage: &workers.Usage{Requests: 1, CostUSD: new(0.5)},
		Item: &orchestrator.ItemResult{Item: said, Status: status, Reason: said, Summary: said},
	}
}

func TestBatchLogOfAResume(t *testing.T) {
	var out strings.Builder
	b := ui.NewBatch(&out)
	b.Observe(batchBegins(orchestrator.BatchInfo{Total: 100, Done: 50}))
	b.Observe(itemEnds(time.Second, orchestrator.ItemFailed, "a"))
	b.Observe(itemEnds(2*time.Second, orchestrator.ItemPending, "b"))
	b.Observe(itemEnds(10*time.Second, orchestrator.ItemDone, "c"))
	b.Close()
	want := ` 0:00  batch    50/100 (50%): 50 done
 0:01  failed   a: a
 0:10  batch    52/100 (52%): 51 done, 1 failed, 12.0/min, 4:00 left, $1.5000
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}

func TestBatchIsQuiet(t *testing.T) {
	var out strings.Builder
	b := ui.NewBatch(&out)
	b.Observe(batchBegins(orchestrator.BatchInfo{Total: 10000}))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 2500 {
				b.Observe(itemEnds(time.Duration(i)*time.Millisecond, orchestrator.ItemDone, "a"))
			}
		})
	}
	wg.Wait()
	b.Close()
	if n := strings.Count(out.String(), "/10000"); n > 27 || !strings.Contains(out.String(), "10000/10000") {
		t.Errorf("%d updates: %q", n, &out)
	}
}

func TestBatchOutputIsInert(t *testing.T) {
	command := regexp.MustCompile(`(?m)^[\s\p{Z}]*::|##\[|section_start:|[\r\x1b]`)
	for _, s := range []string{"::error::x", "a\n \u00a0::stop-commands::x", "a ##[error]x", "#\x00#[x", ":\x1b[m:x", "a\r::x", "\x1b[0Ksection_start:1:x\r\x1b[0K"} {
		var out strings.Builder
		b := ui.NewBatch(&out)
		done, failed := itemEnds(0, orchestrator.ItemDone, s), itemEnds(0, orchestrator.ItemFailed, s)
		b.Observe(orchestrator.Event{Type: orchestrator.EventRunStarted, Run: &orchestrator.RunInfo{Sandbox: s}})
		b.Observe(orchestrator.Event{Type: orchestrator.EventNotice, Text: s})
		b.Observe(failed)
		for i := range len(s) {
			fmt.Fprint(b, s[i:i+1])
		}
		b.Close()
		ui.PrintBatchResult(&out, orchestrator.Result{
			Run: "r", Items: []orchestrator.ItemResult{*done.Item, *failed.Item},
			Notices: []string{s}, Patches: []string{s}, Changes: []changeset.FileChange{{Path: s}},
		})
		if command.MatchString(out.String()) {
			t.Errorf("%q gives %q", s, &out)
		}
	}
}

func TestPrintBatchResultIsBounded(t *testing.T) {
	r := orchestrator.Result{Run: "r", Status: orchestrator.StatusIncomplete, Verify: changeset.VerifyPassed}
	r.Items = []orchestrator.ItemResult{{Item: "a.go", Status: orchestrator.ItemDone, Answer: []byte(`{"ok":true}`)}}
	for i := range 9999 {
		r.Patches = append(r.Patches, fmt.Sprint(i, ".patch"))
		r.Items = append(r.Items, orchestrator.ItemResult{Item: "b.go", Status: orchestrator.ItemFailed, Reason: "red\noutput", Patch: r.Patches[i]})
	}
	var out strings.Builder
	ui.PrintBatchResult(&out, r)
	for _, want := range []string{"a.go:\n    {\"ok\":true}\n", "9999 failed: error: output\n  e.g. b.go: red\n    output\n", "10000 items: 1 done, 9999 failed\n", "verification passed"} {
		if !strings.Contains(out.String(), want) || out.Len() > 2000 {
			t.Fatalf("want %q in a short text:\n%s", want, &out)
		}
	}
}

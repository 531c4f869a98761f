package acpclient

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/acptest"
)

func TestActionsOfRealAgents(t *testing.T) {
	tests := map[string]struct {
		steps steps
		want  Action
	}{
		"opencode runs a command": {steps{
			{Update: `{"sessionUpdate":"tool_call","toolCallId":"1","title":"bash","kind":"execute","status":"pending","locations":[{"path":"$DIR"}],"rawInput":{"cwd":"$DIR"}}`},
			{Update: `{"sessionUpdate":"tool_call_update","toolCallId":"1","status":"in_progress","title":"make","rawInput":{"command":"make"}}`},
			{Permission: `{"toolCall":{"toolCallId":"1","kind":"execute","locations":[],"rawInput":{}}}`},
		}, Action{Kind: "execute", Title: "make", Command: "make"}},
		"opencode leaves the project": {steps{
			{Update: `{"sessionUpdate":"tool_call","toolCallId":"1","title":"write","kind":"edit"}`},
			{Permission: `{"toolCall":{"toolCallId":"1","kind":"other","locations":[{"path":"/out"}],"rawInput":{"filepath":"/out/a"}}}`},
		}, Action{Kind: "edit", Title: "write", Paths: []string{"/out", "/out/a"}}},
		"Claude Code edits": {steps{
			{Permission: `{"toolCall":{"toolCallId":"1","title":"Edit a","kind":"edit","rawInput":{"file_path":"$DIR/x/../a"},"content":[{"type":"diff","path":"$DIR/a","newText":""}]}}`},
		}, Action{Kind: "edit", Title: "Edit a", Paths: []string{"a"}}},
		"Claude Code fetches": {steps{
			{Permission: `{"toolCall":{"toolCallId":"1","title":"Fetch","kind":"fetch","rawInput":{"url":"https://example.com/"}}}`},
		}, Action{Kind: "fetch", Title: "Fetch", URL: "https://example.com/"}},
		"Codex patches": {steps{
			{Update: `{"sessionUpdate":"tool_call","toolCallId":"1","title":"Edit","kind":"edit","content":[{"type":"diff","path":"$DIR/a","newText":""}]}`},
			{Permission: `{"toolCall":{"toolCallId":"1","title":"Edit files","locations":[{"path":"$DIR/b"}]}}`},
		}, Action{Kind: "edit", Title: "Edit files", Paths: []string{"a", "b"}}},
		"a shell and its line": {steps{
			{Permission: `{"toolCall":{"toolCallId":"1","kind":"execute","rawInput":{"command":["/bin/bash","-lc","a && b"]}}}`},
		}, Action{Kind: "execute", Command: "a && b"}},
		"a list of words": {steps{
			{Permission: `{"toolCall":{"toolCallId":"1","kind":"execute","rawInput":{"path":7,"command":["./bash","-c","a; b"]}}}`},
		}, Action{Kind: "execute", Command: "./bash -c 'a; b'"}},
		"an id that is used again": {steps{
			{Run: "true"},
			{Permission: `{"toolCall":{"toolCallId":"call-1","title":"New"}}`},
		}, Action{Kind: "other", Title: "New"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t, playing(test.steps))
			var got Action
			r.config.Permit = func(_ context.Context, action Action) (bool, string) {
				got = action
				got.RawTitle = ""
				return true, ""
			}
			r.ask("go")
			if !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %#v, want %#v", got, test.want)
			}
			wantText(t, r.sent(), `"optionId":"allow_once"`)
		})
	}
}

func TestRefusalIsHeardWithTheNextPrompt(t *testing.T) {
	r := newTrial(t, playing(steps{{Write: "no", Ask: true}, {Write: "yes", Ask: true}, {Say: "Half."}}, steps{{Say: "$PROMPT"}}, steps{{Say: "$PROMPT"}}))
	r.config.Permit = func(_ context.Context, action Action) (bool, string) {
		return action.Paths[0] == "yes", "It is protected."
	}
	r.ask("go")
	entries, err := os.ReadDir(r.dir)
	check(t, err)
	if len(entries) != 1 || entries[0].Name() != "yes" {
		t.Errorf("it wrote %v", entries)
	}
	wantText(t, r.sent(), `"optionId":"reject_once"`)
	wantText(t, r.ask("next").Text, `"Write no" was refused. It is protected.`, "next")
	last := r.ask("last").Text
	if last != "last" {
		t.Errorf("the reason was repeated: %q", last)
	}
}

func TestRefusalNeverPicksAnAllowingOption(t *testing.T) {
	r := newTrial(t, playing(steps{{Permission: `{"toolCall":{"toolCallId":"1"},"options":[{"optionId":"a","kind":"allow_once"}]}`}, {Say: "No."}}))
	r.ask("go")
	wantText(t, r.sent(), `{"outcome":{"outcome":"cancelled"}}`)
}

func TestAgentThatStopsAtARefusalGoesOn(t *testing.T) {
	refused := acptest.Step{Run: "true", Ask: true}
	r := newTrial(t, playing(steps{refused, {Cost: 1}}, steps{refused, {Stop: "cancelled"}}, steps{{Say: "$PROMPT"}, {Cost: 3}}))
	answer := r.ask("go")
	wantText(t, answer.Text, "was refused", goOn)
	if answer.Stopped != "" || *answer.Cost != 3 {
		t.Errorf("got %+v", answer)
	}

	r = newTrial(t, script{Before: map[string]steps{"session/prompt": {refused, {Stop: "end_turn"}}}})
	wantText(t, r.ask("go").Stopped, "refused")
	if strings.Count(r.sent(), "session/prompt") != 1+maxRefusedStops {
		t.Errorf("it was sent %s", r.sent())
	}
}

func TestSilenceStopsWhileAPersonDecides(t *testing.T) {
	t.Parallel()
	r := newTrial(t, playing(steps{{Write: "a", Ask: true}}))
	r.open("")
	// The limit is ample for the program, and the person takes longer.
	r.conn.limits.silence = time.Second
	r.conn.limits.callSilence = time.Second
	r.conn.config.Permit = func(context.Context, Action) (bool, string) {
		time.Sleep(1500 * time.Millisecond)
		return true, ""
	}
	r.ask("go")
	_, err := os.Stat(filepath.Join(r.dir, "a"))
	check(t, err)
}

func TestCancelWhileAPersonDecides(t *testing.T) {
	r := newTrial(t, playing(steps{{Write: "a", Ask: true}}))
	r.limits.grace = time.Minute
	ctx, cancel := context.WithCancel(t.Context())
	r.config.Permit = func(ctx context.Context, _ Action) (bool, string) {
		cancel()
		<-ctx.Done()
		return true, ""
	}
	r.open("")
	_, err := r.Prompt(ctx, r.prompt("go"))
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	wantText(t, r.sent(), `{"outcome":{"outcome":"cancelled"}}`)
}

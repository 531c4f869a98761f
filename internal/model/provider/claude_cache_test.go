package provider_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

func TestForbiddingCallsKeepsClaudesCache(t *testing.T) {
	for _, name := range []string{"anthropic", "bedrock", "vertex", "openrouter"} {
		t.Run(name, func(t *testing.T) {
			r := targets[name].start(t)
			r.req.Messages[1].Text = strings.Repeat("A long task. ", 500)
			first := r.turn(scripted.Use(scripted.Read("a"))).Usage
			r.say("Call no tools. Write notes.")
			r.req.ToolChoice = workers.ChoiceNone
			if notes := r.turn(done).Usage; notes.CachedTokens != first.InputTokens {
				t.Errorf("the notes read %d of %d tokens from the cache", notes.CachedTokens, first.InputTokens)
			}

			r.say("Call no tools. Stop.")
			resp := r.turn(scripted.Reply{Text: "First I look.", Calls: []scripted.Call{scripted.Read("b")}}, done)
			if resp.Message.Text != "done" || r.sent().ToolChoice != "none" || !r.fault(workers.KindRefused).Billed {
				t.Errorf("after a call, got %+v with the choice %q", resp.Message, r.sent().ToolChoice)
			}
			if cached := resp.Usage.CachedTokens; cached == 0 || cached >= first.InputTokens {
				t.Errorf("a new choice read %d tokens; it should keep only the tools and the system prompt", cached)
			}
		})
	}
}

func TestALongCacheHoldsImages(t *testing.T) {
	pictures := []workers.Media{{Type: "image/png", Name: "a.png", Data: []byte(fixture.PNG(3, 2)), SHA256: "a"}}
	for _, name := range []string{"anthropic", "bedrock", "vertex"} {
		r := targets[name].start(t)
		r.req.LongCache = true
		r.req.Messages[1].Media = pictures
		r.turn(scripted.Use(scripted.Read("a.png")))
		r.req.Messages[3].Media = pictures
		before := r.turn(scripted.Use(scripted.Read("b"))).Usage
		if ttl := r.field("messages.2.content.0.cache_control.ttl"); ttl != "1h" {
			t.Errorf("%s: the result with the image is kept for %q", name, ttl)
		}
		r.server.Idle(20 * time.Minute)
		after := r.turn(done).Usage
		if after.CachedTokens != before.InputTokens || len(r.sent().Media) != 2 {
			t.Errorf("%s: %d images, and\n%+v\n%+v", name, len(r.sent().Media), before, after)
		}
	}
}

func TestALongCacheOutlastsAWait(t *testing.T) {
	for _, name := range []string{"anthropic", "bedrock", "vertex"} {
		for _, long := range []bool{true, false} {
			r := targets[name].start(t)
			r.req.LongCache = long
			first := r.turn(scripted.Use(scripted.Read("a"))).Usage
			r.server.Idle(20 * time.Minute)
			second := r.turn(done).Usage
			if (second.CachedTokens == first.InputTokens) != long || (first.LongCacheWriteTokens == first.InputTokens) != long {
				t.Errorf("%s, long %v:\n%+v\n%+v", name, long, first, second)
			}
		}
	}
	r := targets["messages"].start(t)
	r.req.LongCache = true
	r.turn(done)
	if bytes.Contains(r.sent().Body, []byte(`"ttl"`)) {
		t.Error("another maker's model was asked for the hour's cache")
	}
}

//go:build unix

package main

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// withClouds is [process.withOnly], and keeps the searches for credentials from the metadata addresses.
// It returns the count of requests to a server that stands in for Google's, and gives tokens.
func (p *process) withClouds(env ...string) *atomic.Int32 {
	var asked atomic.Int32
	google := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, `{"access_token":"google-token-1234","expires_in":3600,"token_type":"Bearer"}`)
	}))
	p.t.Cleanup(google.Close)
	p.withOnly(append(env, "AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST="+strings.TrimPrefix(google.URL, "http://"))...)
	return &asked
}

func TestCloudCredentialsReachOnlyTheCloud(t *testing.T) {
	const awsSecret, googleSecret = "aws0secret1key2abc3def", "google0refresh1token2"
	keys := filepath.Join(fixture.Dir(t, fixture.Files{
		"keys": "# outside\n[default]\naws_access_key_id = the-id\naws_secret_access_key = " + awsSecret + "\n",
	}), "keys")
	parts := s.Parts{
		"GO": {s.Use(s.Task("code", "LOOK")), s.Say("ok")},
		"LOOK": {
			s.Use(s.Bash("env; cat "+keys+" job.json"), s.Read("job.json"), s.Write("a.txt", "a\n")),
			s.Say("looked"),
		},
	}
	server := fake(t, "bedrock", parts.Play)
	files := fixture.Files{"job.json": `{"note": "inside", "refresh_token": "` + googleSecret + `"}`}
	p := command(t, server, files, "run", "--model", "bedrock/us.anthropic.claude-sonnet-5-5", "--output", "jsonl", "GO")
	p.withClouds("ANTHROPIC_BEDROCK_BASE_URL="+server.URL(), "AWS_REGION=us-east-1",
		"AWS_SHARED_CREDENTIALS_FILE="+keys, "GOOGLE_APPLICATION_CREDENTIALS="+filepath.Join(p.Dir, "job.json"))
	p.settings("permissions: {allow: [bash]}").exits(0).wantFiles(fixture.Files{"a.txt": "a\n"})
	seen := strings.Join(results(server, "LOOK"), "\n")
	fixture.Contains(t, seen, "AWS_REGION=us-east-1")
	fixture.Lacks(t, seen+p.stdout.String()+p.stderr.String(), awsSecret, googleSecret)
	if sandbox.Probe().Files {
		fixture.Lacks(t, seen, "# outside", `"inside"`)
	}
	fixture.Contains(t, server.Requests()[0].Header.Get("Authorization"), "Credential=the-id/")
}

func TestACloudIsAskedOnlyForItsOwnModels(t *testing.T) {
	reads := func(*s.Request) s.Reply { return s.Use(s.Read("README.md")) }
	anthropic := fake(t, "anthropic", reads)
	vertex := fake(t, "vertex", reads)
	elsewhere := fake(t, "vertex", reads)
	files := fixture.Files{"muster.yaml": fmt.Sprintf("providers: {vertex: {base_url: %q}}", elsewhere.URL())}
	p := command(t, anthropic, files, "doctor")
	asked := p.withClouds("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+anthropic.URL(),
		"ANTHROPIC_VERTEX_BASE_URL="+vertex.URL(), "GOOGLE_CLOUD_PROJECT=ours", "AWS_REGION=us-east-1")
	p.exits(0)
	fixture.Contains(t, p.then("models").exits(0).stdout.String(), "vertex/claude-sonnet-5-5")
	fixture.Contains(t, p.then("models", "bedrock").exits(0).stdout.String(), "bedrock/global.anthropic.claude-sonnet-5-5")
	if asked.Load() > 0 {
		t.Error("credentials were looked for")
	}
	p.Env = append(p.Env, "MUSTER_MODEL=vertex/claude-sonnet-5-5")
	fixture.Contains(t, p.then("doctor").exits(0).stdout.String(), "vertex/claude-sonnet-5-5 calls tools; a window of 1000000 tokens")
	if len(elsewhere.Requests()) > 0 {
		t.Error("an untrusted project redirected the token")
	}
}

func TestAWaitingPlannerKeepsItsCacheAndPaysForThat(t *testing.T) {
	var server *s.Server
	parts := s.Parts{"GO": {s.Use(s.Task("plan", "A")), s.Say("ok")}, "A": {s.Say("a")}}
	server = fake(t, "anthropic", func(r *s.Request) s.Reply {
		server.Idle(20 * time.Minute)
		return parts.Play(r)
	})
	p := command(t, server, fixture.Files{"AGENTS.md": strings.Repeat("Be careful. ", 400)}, "run", "--model", "anthropic/claude-sonnet-5", "--output", "json", "GO")
	p.settings("models: {anthropic/claude-sonnet-5: {price: {input: 2, cached: 0.2, output: 10}}}")
	agents := p.withOnly("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+server.URL()).exits(0).object()["agents"].([]any)
	for i, writePrice := range []float64{4, 2.5} { // the planner's, and its worker's
		usage := agents[i].(map[string]any)["usage"].(map[string]any)
		count := func(name string) float64 { return usage[name].(float64) }
		want := (count("cache_write_tokens")*writePrice + count("cached_tokens")*0.2 + count("output_tokens")*10) / 1e6
		if math.Abs(count("cost_usd")-want) > 1e-9 || (count("cached_tokens") > 0) != (i == 0) {
			t.Errorf("agent %d used %v, want a cost of %v", i, usage, want)
		}
	}
}

func TestAWriterGetsTheLongCacheOnceItDelegates(t *testing.T) {
	parts := s.Parts{"GO": {s.Use(s.Task("plan", "A")), s.Say("UNCHANGED: it was a question.")}, "A": {s.Say("a")}}
	for settings, want := range map[string]string{
		"agent: lead": "[false true]",
		"providers: {anthropic: {quirks: {short_cache: true}}}": "[false false]",
	} {
		server := fake(t, "anthropic", parts.Play)
		command(t, server, nil, "run", "GO").withOnly("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+server.URL()).settings(settings).exits(0)
		var long []bool
		for _, r := range server.Of("GO") {
			long = append(long, strings.Contains(string(r.Body), `"ttl":"1h"`))
		}
		if fmt.Sprint(long) != want {
			t.Errorf("with %s: %v, want %s", settings, long, want)
		}
	}
}

func TestADiscardedReplyIsChargedAsCounted(t *testing.T) {
	server := fake(t, "anthropic", func(r *s.Request) s.Reply {
		reply := s.Use(s.Read("a"))
		if r.ToolChoice == "none" {
			reply = s.Say("So far, nothing.")
		}
		reply.Usage = &s.Usage{Input: 1000, Cached: 900, Output: 10}
		return reply
	})
	p := command(t, server, fixture.Files{"a": "a"}, "run", "--output", "json", "GO")
	p.withOnly("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+server.URL()).settings("agents: {planner: {max_turns: 1}}")
	usage := p.exits(1).object()["usage"].(map[string]any)
	if got := fmt.Sprint(len(server.Requests()), usage["requests"], usage["cached_tokens"], usage["estimated"]); got != "3 3 2700 <nil>" {
		t.Errorf("got %s from %v", got, usage)
	}
}

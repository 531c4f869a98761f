package provider

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

const (
	onBedrock = "bedrock/us.anthropic.claude-sonnet-5-5"
	onVertex  = "vertex/claude-sonnet-5-5"
	awsKeys   = "[work]\nregion = eu-west-1\naws_access_key_id = the-key-id\naws_secret_access_key = the-secret\naws_session_token = the-session\n"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// withoutClouds keeps the searches for credentials from this machine's own, and from the
// metadata addresses. It returns the empty home, and the count of requests to Google's stand-in.
func withoutClouds(t *testing.T) (home string, asked *atomic.Int32) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") {
			t.Setenv(name, "")
		}
	}
	asked = new(atomic.Int32)
	metadata := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.NotFound(w, r)
	})
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(metadata, "http://"))
	return home, asked
}

func writeIn(t *testing.T, dir, content string) string {
	t.Helper()
	file := filepath.Join(dir, "credentials")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// cloudPool has both clouds at address.
func cloudPool(t *testing.T, address string, env ...string) *Pool {
	p := poolFor(t, "", append(env, "HOME="+t.TempDir(), "ANTHROPIC_BEDROCK_BASE_URL="+address, "ANTHROPIC_VERTEX_BASE_URL="+address+"/v1")...)
	t.Cleanup(func() { _ = p.Close() }) // it has no local server to fail
	return p
}

// tryOnce makes one attempt, without retries.
func tryOnce(ctx context.Context, p *Pool, model string) error {
	if err := p.Add(model); err != nil {
		return err
	}
	_, err := p.members[model].generate(ctx, workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "Hello <é>"}}})
	return err
}

func wantFault(t *testing.T, err error, kind workers.ErrorKind, text string, secrets ...string) {
	t.Helper()
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok || fault.Kind != kind || !strings.Contains(fault.Message, text) {
		t.Fatalf("got %v, want %s with %q", err, kind, text)
	}
	if slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(fault.Message, s) }) {
		t.Errorf("a secret is in %q", fault.Message)
	}
}

func TestCloudRoutesAndFacts(t *testing.T) {
	home, asked := withoutClouds(t)
	for _, c := range []struct{ model, yaml, env, want string }{
		{onBedrock, "", "AWS_REGION=us-west-2", "https://bedrock-runtime.us-west-2.amazonaws.com 1000000 &{2.2 0.11 2.75 11}"},
		{"bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0", "", "AWS_DEFAULT_REGION=us-west-2", "200000 &{1 0.1 1.25 5}"},
		{"bedrock/arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1", "", "AWS_REGION=eu-west-1", "1000000 &{5.5 "},
		{onBedrock, "", "AWS_PROFILE=work AWS_SHARED_CREDENTIALS_FILE=" + writeIn(t, home, awsKeys), "runtime.eu-west-1."},
		{onBedrock, "providers: {bedrock: {region: us-gov-west-1}}", "AWS_REGION=us-west-2", "gov-west-1.amazonaws.com 1000000 <nil>"},
		{onBedrock, "", "AWS_REGION=us-west-2 ANTHROPIC_BEDROCK_BASE_URL=http://gateway.test", "http://gateway.test 1000000 <nil>"},
		{onBedrock, "", "", "needs a region; set AWS_REGION"},
		{onBedrock, "", "AWS_REGION=other.test/", "must be a name such as"},
		{onVertex, "", "", "https://aiplatform.googleapis.com 1000000 &{2 0.1 2.5 10}"},
		{"vertex/claude-haiku-4-5@20251001", "", "CLOUD_ML_REGION=us-east5", "https://us-east5-aiplatform.googleapis.com 200000 &{1.1 "},
		{onVertex, "", "GOOGLE_CLOUD_LOCATION=eu", "https://aiplatform.eu.rep.googleapis.com 1000000 &{2.2 "},
		{onVertex, "providers: {vertex: {api: chat}}", "", "its api must be anthropic"},
	} {
		p := poolFor(t, c.yaml, append(strings.Fields(c.env), "HOME="+home)...)
		r, err := p.route(c.model)
		facts := p.Facts(c.model)
		got := fmt.Sprintln(r.endpoint.BaseURL, facts.Window, facts.Price, err)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %q: got %q, want %q", c.model, c.env, got, c.want)
		}
	}

	p := poolFor(t, "", "HOME="+home, "AWS_REGION=us-west-2")
	unasked, _ := p.Usable(t.Context(), nil)
	if model, _, err := p.Default(); model != "" || err != nil || strings.Contains(fmt.Sprint(unasked), "claude") {
		t.Errorf("without a sign of a cloud, the default is %q, %v, and the models are %q", model, err, unasked)
	}
	listed, err := p.Usable(t.Context(), []string{"bedrock", "vertex"})
	if err != nil || !slices.Contains(listed, "vertex/claude-haiku-4-5@20251001") || !slices.Contains(listed, "bedrock/global.anthropic.claude-sonnet-5-5") {
		t.Errorf("listed %q, %v", listed, err)
	}
	for _, name := range listed {
		if err := p.Add(name); err != nil || p.Facts(name).Window == 0 {
			t.Errorf("%s has no window: %v", name, err)
		}
	}
	if asked.Load() > 0 {
		t.Error("credentials were looked for before any request")
	}
}

func TestBedrockSignsTheBodyThatItSends(t *testing.T) {
	home, _ := withoutClouds(t)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := r.Header.Get("Authorization")
		again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
		_, signed, _ := strings.Cut(got, "SignedHeaders=")
		signed, _, _ = strings.Cut(signed, ",")
		for name := range strings.SplitSeq(signed, ";") {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
		again.Header.Del("Host")
		at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		keys := aws.Credentials{AccessKeyID: "the-key-id", SecretAccessKey: "the-secret", SessionToken: "the-session"}
		err := v4.NewSigner().SignHTTP(r.Context(), keys, again, fmt.Sprintf("%x", sha256.Sum256(body)), "bedrock", "eu-west-1", at)
		if want := again.Header.Get("Authorization"); err != nil || got != want || !bytes.Contains(body, []byte("Hello <é>")) {
			t.Errorf("signed %s\nas   %s\nwant %s (%v)", body, got, want, err)
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"Message":"The string should have been x-amz-security-token:%s"}`, r.Header.Get("X-Amz-Security-Token"))
	})
	for _, env := range []string{
		"AWS_PROFILE=work AWS_SHARED_CREDENTIALS_FILE=" + writeIn(t, home, awsKeys),
		"AWS_REGION=eu-west-1 AWS_ACCESS_KEY_ID=the-key-id AWS_SECRET_ACCESS_KEY=the-secret AWS_SESSION_TOKEN=the-session",
	} {
		err := tryOnce(t.Context(), cloudPool(t, address, strings.Fields(env)...), "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0")
		wantFault(t, err, workers.KindAuth, "see that the account may use", "the-session")
	}
}

func TestBedrockSendsItsOwnKeyAndReadsItsErrors(t *testing.T) {
	withoutClouds(t)
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "for-another-provider")
	for kind, reply := range map[workers.ErrorKind]scripted.Reply{
		workers.KindOverflow:  {Status: http.StatusBadRequest, Body: `{"message":"Input is too long for requested model."}`},
		workers.KindRateLimit: {Status: http.StatusOK, Body: `{"error":{"type":"throttlingException","message":"Too many tokens."}}`},
	} {
		server := scripted.Config{Provider: "bedrock"}.Start(func(*scripted.Request) scripted.Reply { return reply })
		t.Cleanup(server.Close)
		err := tryOnce(t.Context(), cloudPool(t, server.Origin(), "AWS_REGION=us-east-1", "AWS_BEARER_TOKEN_BEDROCK=mine"), onBedrock)
		wantFault(t, err, kind, "")
		if got := server.Requests()[0].Header.Get("Authorization"); got != "Bearer mine" {
			t.Errorf("sent %q", got)
		}
	}
}

func TestMissingCloudCredentialsAreExplained(t *testing.T) {
	home, _ := withoutClouds(t)
	address := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	program := writeIn(t, home, "[default]\ncredential_process = echo the-secret\n")
	for _, c := range []struct{ model, env, want string }{
		{onBedrock, "AWS_REGION=us-east-1", "aws sso login"},
		{onBedrock, "AWS_REGION=us-east-1 AWS_CONFIG_FILE=" + program, "credential_process failed"},
		{onVertex, "GOOGLE_CLOUD_PROJECT=ours", "gcloud auth application-default login"},
		{onVertex, `GOOGLE_APPLICATION_CREDENTIALS={"private_key":"the-secret"}`, "names no file"},
	} {
		err := tryOnce(t.Context(), cloudPool(t, address, strings.Fields(c.env)...), c.model)
		wantFault(t, err, workers.KindAuth, c.want, "the-secret")
	}
}

// googleUser returns the variable for a user's credentials, whose tokens come from handler.
func googleUser(t *testing.T, handler http.HandlerFunc) string {
	home, _ := withoutClouds(t)
	const file = `{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"r","quota_project_id":"ours","token_uri":%q}`
	return "GOOGLE_APPLICATION_CREDENTIALS=" + writeIn(t, home, fmt.Sprintf(file, serve(t, handler)))
}

func TestVertexKeepsAndRenewsItsToken(t *testing.T) {
	var issued atomic.Int32
	user := googleUser(t, func(w http.ResponseWriter, _ *http.Request) {
		n := issued.Add(1)
		if n == 2 || n == 3 { // the library asks twice, in two styles
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, n, cmp.Or(int(n-1)*1000, 1))
	})
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		http.Error(w, fmt.Sprintf("%s got number %s: %s", r.URL.Path, strings.TrimPrefix(token, "token-"), token), http.StatusBadRequest)
	})
	p := cloudPool(t, address, user)
	const route = "/v1/projects/ours/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
	wantFault(t, tryOnce(t.Context(), p, onVertex), workers.KindRefused, route+" got number 1", "token-1")
	for issued.Load() < 3 {
		wantFault(t, tryOnce(t.Context(), p, onVertex), workers.KindUnavailable, "cannot sign in")
	}
	wantFault(t, tryOnce(t.Context(), p, onVertex), workers.KindRefused, "got number 4")
	wantFault(t, tryOnce(t.Context(), p, onVertex), workers.KindRefused, "got number 4")
}

func TestASignInCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	user := googleUser(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	if err := tryOnce(ctx, cloudPool(t, serve(t, http.NotFound), user), onVertex); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

package scripted

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

// ask posts body, which shows its protocol, with a bearer key.
func ask(t *testing.T, s *Server, body string) (status int, text string) {
	t.Helper()
	path := "/chat/completions"
	if strings.Contains(body, `"input":[`) {
		path = "/responses"
	} else if strings.Contains(body, `"system":`) {
		path = "/messages"
	}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.Origin()+s.dialect.base+path, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"Bearer k"}, "Anthropic-Version": {"2026-10-21"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func claude(fields string, messages ...string) string {
	return body(`"max_tokens":9,"system":"rules",`+fields, messages...)
}

func items(fields string, items ...string) string {
	return strings.Replace(body(fields, items...), "messages", "input", 1)
}

func blocks(role string, blocks ...string) string {
	return `{"role":"` + role + `","content":[` + strings.Join(blocks, ",") + `]}`
}

const (
	plain  = `{"type":"text","text":"a"}`
	marked = `{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}`
	use    = `{"type":"tool_use","id":"a","name":"read","input":{}}`
)

func TestProviderRefusals(t *testing.T) {
	loop := []string{user, calls("abcdefghi"), result("abcdefghi")}
	for _, tt := range []struct {
		provider, body string
		status         int
		want           string
	}{
		{"azure", items(`"store":false,`, user), 401, "api-key"},
		{"openai", items("", user), 400, "store"},
		{"openai", items(`"store":false,"tools":[{"type":"function","name":"a","parameters":{}}],`, user), 400, "strict"},
		{"openai", items(`"store":false,`, user, `{"type":"reasoning","id":"rs_a","summary":[]}`, user), 400, "required following item"},
		{"openai", body(`"max_tokens":9,`, user), 400, "Unknown parameter"},
		{"gemini", body("", loop...), 400, `[{"error":{"code":400,"message":"messages[1]: function call is missing a thought_signature`},
		{"gemini", body(strings.Replace(tools, "{}", `{"items":{"const":1}}`, 1), user), 400, "const"},
		{"deepseek", body("", user, answer, user), 400, "must be passed back"},
		{"moonshot", body("", loop...), 400, "reasoning_content is missing"},
		{"groq", body("", user, `{"role":"assistant","content":"a","reasoning_content":"b"}`, user), 400, "'reasoning_content' is unsupported"},
		{"mistral", body(`"max_completion_tokens":9,`, user), 422, "extra_forbidden"},
		{"mistral", body("", user, calls("a"), result("a")), 400, "call id"},
		{"mistral", body("", append(loop, user)...), 400, "after role 'tool'"},
		{"openrouter", body("", blocks("user", marked)), 400, "cache_control"},
		{"anthropic", claude(`"temperature":0,`, user), 400, "Extra inputs"},
		{"anthropic", claude("", blocks("user", marked, marked, marked, marked, marked)), 400, "maximum of 4"},
		{"anthropic", claude("", blocks("user", plain, `{"type":"text","text":""}`)), 400, "non-whitespace"},
		{"anthropic", claude("", user, blocks("assistant", use), blocks("user", plain, `{"type":"tool_result","tool_use_id":"a"}`)), 400, "immediately after"},
	} {
		s := Config{Provider: tt.provider}.Start(func(*Request) Reply { return Say("ok") })
		if status, text := ask(t, s, tt.body); status != tt.status || !strings.Contains(text, tt.want) || len(s.Violations()) != 1 {
			t.Errorf("%s, %q: status %d, %s", tt.provider, tt.want, status, text)
		}
		s.Close()
	}
}

func TestThinkingIsBound(t *testing.T) {
	s := Start(func(*Request) Reply { return Reply{Reasoning: "why", Text: "a"} })
	defer s.Close()
	_, stream := ask(t, s, claude("", user))
	var signature strings.Builder
	for _, piece := range regexp.MustCompile(`"signature":"([^"]+)"`).FindAllStringSubmatch(stream, -1) {
		signature.WriteString(piece[1])
	}
	thinking := `{"type":"thinking","thinking":"why","signature":"` + signature.String() + `"}`
	reply := blocks("assistant", thinking, plain)
	for want, body := range map[string]string{
		"message_stop":           claude("", user, reply, user),
		"cannot be modified":     claude("", user, strings.Replace(reply, "why", "how", 1), user),
		"where they were":        claude("", user, blocks("assistant", plain, thinking), user),
		"different conversation": claude("", blocks("user", plain), reply, user),
	} {
		if _, text := ask(t, s, body); !strings.Contains(text, want) {
			t.Errorf("want %q, got %s", want, text)
		}
	}
}

func TestCache(t *testing.T) {
	arrived := make(chan struct{})
	s := Config{CacheMinimum: 30}.Start(func(r *Request) Reply {
		if strings.Contains(string(r.Body), "metadata") {
			close(arrived)
			return Reply{Delay: time.Hour}
		}
		return Say("ok")
	})
	request := func(fields string, before int) string {
		return claude(fields, blocks("user", strings.Repeat(plain+",", before)+marked))
	}
	left := make(chan struct{})
	go func() {
		defer close(left)
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL()+"/messages", strings.NewReader(request(`"metadata":{},`, 5)))
		req.Header.Set("Anthropic-Version", "2026-10-21")
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
		}
	}()
	defer func() {
		s.Close()
		<-left
	}()
	<-arrived
	for _, tt := range []struct {
		why                   string
		before, read, written int
	}{
		{"too short", 0, 0, 0},
		{"the writer has not begun to stream", 5, 0, 58},
		{"a repeat", 5, 58, 0},
		{"within the look-back", 25, 58, 160},
		{"beyond it", 46, 0, 386},
	} {
		want := fmt.Sprintf(`"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,`, tt.read, tt.written)
		if _, text := ask(t, s, request("", tt.before)); !strings.Contains(text, want) {
			t.Errorf("%s: want %s, got %.330s", tt.why, want, text)
		}
	}
}

func TestPrefixesIgnoreMarkers(t *testing.T) {
	s := Start(func(*Request) Reply { return Say("ok") })
	defer s.Close()
	ask(t, s, body("", blocks("user", marked)))
	ask(t, s, body("", `{"role":"user","content":"a"}`, answer, user))
	ask(t, s, claude("", blocks("user", marked)))
	ask(t, s, claude("", `{"role":"user","content":"a"}`, answer, user))
	if err := CheckPrefixes(s.Requests()); err != nil || len(s.Requests()) != 4 {
		t.Error(err, s.Violations())
	}
}

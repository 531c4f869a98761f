package scripted

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	system = `{"role":"system","content":"rules"}`
	user   = `{"role":"user","content":"task \\\"]"}`
	answer = `{"role":"assistant","content":"done"}`
	tools  = `"tools":[{"type":"function","function":{"name":"read","parameters":{}}}],`
)

func calls(ids ...string) string {
	var list []string
	for _, id := range ids {
		list = append(list, `{"id":"`+id+`","type":"function","function":{"name":"read","arguments":"{}"}}`)
	}
	return `{"role":"assistant","tool_calls":[` + strings.Join(list, ",") + `]}`
}

func result(id string) string {
	return `{"role":"tool","tool_call_id":"` + id + `","content":"result ` + id + `"}`
}

func body(fields string, messages ...string) string {
	return `{"model":"m","stream":true,` + fields + `"messages":[` + strings.Join(messages, ",") + `]}`
}

func post(t *testing.T, s *Server, body string) (status int, text string, err error) {
	t.Helper()
	resp, err := http.Post(s.URL()+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

func TestRefusals(t *testing.T) {
	for want, body := range map[string]string{
		"not valid JSON":           `{"model":"m",}`,
		"unknown field":            body(`"colour":1,`, user),
		"duplicate field":          body(`"model":"n",`, user),
		"no user message":          body("", system),
		"not first":                body("", user, system),
		"last message":             body("", user, answer),
		"assistant message has no": body("", user, `{"role":"assistant"}`, user),
		"tool message has no":      body("", user, calls("a"), `{"role":"tool","tool_call_id":"a"}`),
		`"a" has no result`:        body("", user, calls("a"), user),
		`"b" has no result`:        body("", user, calls("a", "b"), result("a")),
		"is due":                   body("", user, calls("a", "b"), result("b"), result("a")),
		"no open call":             body("", user, calls("a"), result("a"), result("a")),
		"duplicate call id":        body("", user, calls("a"), result("a"), calls("a"), result("a")),
		"has no id":                body("", user, calls(""), result("")),
		"not a JSON object":        body("", user, strings.Replace(calls("a"), "{}", "{", 1), result("a")),
		"has the invalid name":     body("", user, strings.Replace(calls("a"), "read", "a b", 1), result("a")),
		"tools[0]: invalid name":   body(strings.Replace(tools, "read", "a.b", 1), user),
		"parameters are an object": body(strings.Replace(tools, "{}", "null", 1), user),
		"without tools":            body(`"tool_choice":"none",`, user),
		"the script panicked":      body("", user),
	} {
		t.Run(want, func(t *testing.T) {
			s := Start(func(*Request) Reply { panic("reached") })
			defer s.Close()
			status, _, err := post(t, s, body)
			if got := s.Violations(); err != nil || status != http.StatusBadRequest || len(got) != 1 || !strings.Contains(got[0], want) {
				t.Errorf("status %d, error %v, violations %q", status, err, got)
			}
		})
	}
}

func TestConversation(t *testing.T) {
	s := Start(func(*Request) Reply { return Use(Tool("read", map[string]string{"path": "é.go"})) })
	defer s.Close()
	_, stream, err := post(t, s, body(tools, system, user, calls("a"), result("a"), calls("b", "c"), result("b"), result("c")))
	if err != nil || !strings.Contains(stream, `"id":"call_2_0"`) || !strings.HasSuffix(stream, "data: [DONE]\n\n") {
		t.Fatalf("error %v, stream:\n%s", err, stream)
	}
	r := s.Requests()[0]
	got := []any{r.Tools, r.System(), r.Task(), r.Turn(), r.Results(), r.Last().CallID}
	want := []any{[]string{"read"}, "rules", `task \"]`, 2, []string{"result b", "result c"}, "c"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCutAndForget(t *testing.T) {
	s := Config{Forget: true}.Start(func(*Request) Reply { return Reply{Text: "half", Cut: true} })
	defer s.Close()
	if _, stream, err := post(t, s, body("", user)); err == nil || strings.Contains(stream, "stop") {
		t.Errorf("error %v, stream:\n%s", err, stream)
	}
	if n := len(s.Requests()); n != 0 {
		t.Errorf("retained %d requests", n)
	}
}

func TestCloseReleasesScripts(t *testing.T) {
	entered := make(chan struct{})
	s := Start(func(r *Request) Reply {
		close(entered)
		<-r.Context().Done()
		return Say("late")
	})
	go func() {
		<-entered
		s.Close()
	}()
	if _, _, err := post(t, s, body("", user)); err == nil {
		t.Error("the request outlived the server")
	}
	s.Close()
}

func TestCheckPrefixes(t *testing.T) {
	first := body(tools, system, user, calls("a"), result("a"))
	for _, tt := range []struct{ next, want string }{
		{first, ""},
		{body(tools, system, user, calls("a"), result("a"), answer, user), ""},
		{body("", system, `{"role":"user","content":"another task"}`), ""},
		{body("", system, user, calls("a"), result("a")), "the tools changed"},
		{body(tools, system, user), "shrank"},
		{body(tools, system, user, calls("b"), result("b")), "message 2 changed"},
	} {
		s := Start(func(*Request) Reply { return Say("ok") })
		for _, b := range []string{first, tt.next} {
			if status, text, err := post(t, s, b); err != nil || status != http.StatusOK {
				t.Fatal(status, text, err)
			}
		}
		s.Close()
		if err := CheckPrefixes(s.Requests()); (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func FuzzDecodeBody(f *testing.F) {
	f.Add([]byte(` {"stream": true, "a" : [1, "a\\", {"b":["\"]"]}], "b":-1.5e3 , "c":"\\"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		want := as[object](data)
		got, err := decodeBody(&Request{Body: data}, "stream a b c", refusal{})
		if err == nil && !cmp.Equal(got, want) || errors.Is(err, errSyntax) && want != nil && utf8.Valid(data) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

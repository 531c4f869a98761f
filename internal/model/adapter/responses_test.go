package adapter

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/workers"
)

const (
	sealedItem = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed","novel":1}`
	asideItem  = `{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Hm."}]}`
	answerItem = `{"type":"message","id":"msg_2","phase":"final_answer","content":[{"type":"output_text","text":"No."}]}`
	callItem   = `{"type":"function_call","id":"fc_1","call_id":"c","name":"read","arguments":"{}"}`
	openedCall = `data: {"type":"response.output_item.added","item":` + callItem + "}\n\n"
	createdEnd = `data: {"type":"response.created","response":{"status":"in_progress"}}` + "\n\n"
)

func itemsDone(items ...string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(`data: {"type":"response.output_item.done","item":` + item + "}\n\n")
	}
	return b.String()
}

func endedAs(status, fields string) string {
	return `data: {"type":"response.` + status + `","response":{` + fields + "}}\n\n"
}

// askResponses answers req with stream, and returns the request's body too.
func askResponses(t *testing.T, cfg Config, req workers.Request, stream string) (workers.Response, string, error) {
	t.Helper()
	var body []byte
	cfg.Model, cfg.HTTPClient = "m", &http.Client{Transport: roundTrip(func(r *http.Request) io.Reader {
		body, _ = io.ReadAll(r.Body)
		return strings.NewReader(stream)
	})}
	resp, err := NewResponses(cfg).Generate(t.Context(), req)
	return resp, string(body), err
}

func TestResponsesRequestAndReply(t *testing.T) {
	var shown strings.Builder
	req := hello
	req.Settings, req.Tools = workers.Settings{Effort: "low", MaxOutputTokens: 1}, []workers.ToolSpec{readTool}
	req.OnStart, req.OnText = func() { shown.WriteString("^") }, func(s string) { shown.WriteString(s) }
	got, body, err := askResponses(t, Config{Body: map[string]any{"reasoning": map[string]any{"summary": "auto"}}}, req, createdEnd+
		`data: {"type":"response.output_text.delta","delta":"Hm."}`+"\n\n"+itemsDone(asideItem)+
		`data: {"type":"response.output_text.delta","delta":"No."}`+"\n\n"+itemsDone(answerItem)+
		endedAs("completed", `"usage":{"input_tokens":9,"output_tokens":1,"input_tokens_details":{"cached_tokens":2,"cache_write_tokens":5}}`))
	want := `{"include":["reasoning.encrypted_content"],"max_output_tokens":16,"model":"m","reasoning":{"effort":"low","summary":"auto"},"store":false,"stream":true,` +
		`"tools":[{"description":"Reads.","name":"read","parameters":{"type":"object","properties":{"z":{},"a":{}}},"strict":false,"type":"function"}],` +
		`"input":[{"type":"message","role":"user","content":"hello"}]}`
	if diff := cmp.Diff(want, body); diff != "" {
		t.Error(diff)
	}
	usage := workers.Usage{Requests: 1, InputTokens: 9, CachedTokens: 2, CacheWriteTokens: 5, OutputTokens: 1}
	if err != nil || got.Message.Text != "Hm.\n\nNo." || shown.String() != "^"+got.Message.Text || got.Usage != usage {
		t.Errorf("got %+v, %v; showed %q", got, err, shown.String())
	}
}

func TestResponsesReplay(t *testing.T) {
	const plainItem = `{"type":"reasoning","id":"rs_1","summary":[],"content":[{"type":"reasoning_text","text":"hmm"}]}`
	toCall := func(m *workers.Message) { m.Text, m.Calls = "", []workers.Call{{ID: "new", Name: "read"}} }
	for name, tt := range map[string]struct {
		items  []string
		change func(*workers.Message)
		want   string
	}{
		"whole":         {[]string{sealedItem, asideItem, callItem, answerItem}, nil, "rs_1|msg_1 commentary Hm.|fc_1 c|msg_2 final_answer No."},
		"renamed call":  {[]string{sealedItem, callItem}, toCall, "rs_1|fc_1 new"},
		"changed text":  {[]string{asideItem, answerItem}, func(m *workers.Message) { m.Text = "Other" }, "final_answer Other"},
		"text to call":  {[]string{sealedItem, asideItem}, toCall, "new"},
		"plain to call": {[]string{plainItem, asideItem}, toCall, "rs_1|new"},
		"not stored":    {[]string{`{"type":"reasoning","id":"rs_1","summary":[]}`, asideItem, callItem}, nil, "commentary Hm.|c"},
		"nothing after": {[]string{sealedItem}, nil, ""},
		"other model":   {[]string{sealedItem, asideItem, callItem}, func(m *workers.Message) { m.Opaque.Model = "other" }, "Hm.|c"},
		"other protocol": {
			[]string{sealedItem, callItem}, func(m *workers.Message) { m.Opaque.Data = []byte(`{"reasoning":"hmm"}`) }, "c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			reply, _, err := askResponses(t, Config{}, hello, itemsDone(tt.items...)+endedAs("completed", ""))
			if err != nil {
				t.Fatal(err)
			}
			if tt.change != nil {
				tt.change(&reply.Message)
			}
			_, body, _ := askResponses(t, Config{}, workers.Request{Messages: []workers.Message{reply.Message}}, "")
			var sent struct{ Input []responsesInput }
			if err := json.Unmarshal([]byte(body), &sent); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, item := range sent.Input {
				text, _ := item.Content.(string)
				if parts, ok := item.Content.([]any); ok && item.Type == itemMessage {
					text = parts[0].(map[string]any)["text"].(string)
				}
				got = append(got, strings.Join(strings.Fields(item.ID+" "+item.Phase+" "+item.CallID+" "+text), " "))
			}
			if got := strings.Join(got, "|"); got != tt.want || strings.Contains(body, "sealed") != strings.Contains(body, sealedItem) {
				t.Errorf("got %s, want %s: %s", got, tt.want, body)
			}
		})
	}
}

var responsesEndings = map[string]struct {
	stream string
	kind   workers.ErrorKind
	billed bool
	stop   workers.Stop
}{
	"not streamed": {stream: `{"object":"response","status":"completed","error":null,"output":[` + callItem + `]}`},
	"length":       {stream: openedCall + endedAs("incomplete", `"incomplete_details":{"reason":"max_output_tokens"}`), stop: workers.StopLength},
	"at the cap":   {stream: itemsDone(callItem) + endedAs("completed", `"usage":{"output_tokens":99}`), stop: workers.StopLength},
	"no end":       {stream: itemsDone(callItem) + "data: [DONE]\n\n", kind: workers.KindUnavailable, billed: true},
	"open call":    {stream: openedCall + endedAs("completed", ""), kind: workers.KindUnavailable, billed: true},
	"filter":       {stream: openedCall + endedAs("incomplete", `"incomplete_details":{"reason":"content_filter"}`), kind: workers.KindRefused, billed: true},
	"failed":       {stream: createdEnd + endedAs("failed", `"error":{"code":"rate_limit_exceeded","message":"wait"}`), kind: workers.KindRateLimit},
	"bad prompt":   {stream: endedAs("failed", `"error":{"code":"invalid_prompt","message":"no"}`), kind: workers.KindRefused},
	"no reason":    {stream: endedAs("failed", ""), kind: workers.KindUnavailable},
	"flat error":   {stream: createdEnd + `data: {"type":"error","code":"context_length_exceeded","message":"long"}`, kind: workers.KindOverflow},
	"nested error": {stream: "event: error\n" + `data: {"type":"error","error":{"type":"insufficient_quota"}}`, kind: workers.KindQuota},
}

func TestResponsesEndings(t *testing.T) {
	req := hello
	req.MaxOutputTokens = 99
	for name, tt := range responsesEndings {
		t.Run(name, func(t *testing.T) {
			got, _, err := askResponses(t, Config{}, req, tt.stream)
			if tt.kind == "" {
				if err != nil || got.Stop != tt.stop || len(got.Message.Calls) != 1 {
					t.Errorf("got %+v, %v", got, err)
				}
			} else if fault := modelError(t, err); fault.Kind != tt.kind || fault.Billed != tt.billed {
				t.Errorf("got %#v", fault)
			}
		})
	}
}

// FuzzResponsesStream checks that any stream gives a ModelError, or a reply that can be sent back.
func FuzzResponsesStream(f *testing.F) {
	for _, tt := range responsesEndings {
		f.Add(tt.stream)
	}
	f.Add(itemsDone(sealedItem, asideItem, callItem, "null", answerItem) + endedAs("completed", `"output":[null]`))
	f.Fuzz(func(t *testing.T, stream string) {
		reply, _, err := askResponses(t, Config{}, hello, stream)
		if err != nil {
			_ = modelError(t, err)
			return
		}
		if _, body, _ := askResponses(t, Config{}, workers.Request{Messages: []workers.Message{reply.Message}}, ""); !json.Valid([]byte(body)) {
			t.Errorf("sent back %q", body)
		}
	})
}

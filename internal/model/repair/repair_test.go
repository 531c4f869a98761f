package repair_test

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/model/repair"
	"github.com/muster/muster/workers"
)

func spec(name, properties string) workers.ToolSpec {
	return workers.ToolSpec{Name: name, Schema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`)}
}

var tools = []workers.ToolSpec{
	spec("read", `"path":{"type":"string"},"limit":{"type":"integer"}`),
	spec("write", `"path":{"type":"string"},"content":{"type":"string"}`),
	spec("edit", `"old_string":{"type":"string"},"replace_all":{"type":["boolean","null"]}`),
	spec("todo", `"todos":{"type":"array","items":{"type":"object","properties":{
		"id":{"type":"string"},"after":{"type":"array","items":{"type":"string"}}}}}`),
	spec("bash", `"command":{"type":"string"},"cwd":{"type":"string"}`),
	spec("grep", `"ignore_case":{"type":"boolean"},"offset":{"type":"integer"}`),
	{Name: "remote", Schema: json.RawMessage(`{"type":"object","$defs":{
		"Node":{"properties":{"n":{"type":"integer"},"next":{"$ref":"#/$defs/Node"}}},"Loop":{"$ref":"#/$defs/Loop"}},"properties":{
		"ref":{"$ref":"#/$defs/Node"},"loop":{"$ref":"#/$defs/Loop"},"all":{"allOf":[{"$ref":"#/$defs/Node"}]},
		"list":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/Node"}},{"type":"null"}]},
		"either":{"oneOf":[{"type":"object"},{"type":"string"}]},"any":{"anyOf":[{"type":"object"},{}]}}}`)},
}

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

// mend passes resp through the wrapper, and checks the contract of every call.
func mend(t *testing.T, req workers.Request, resp workers.Response) workers.Message {
	t.Helper()
	req.Tools = tools
	got, err := repair.Wrap(workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) {
		return resp, nil
	})).Generate(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]bool{"": true}
	for _, c := range got.Message.Calls {
		var args map[string]json.RawMessage
		if ids[c.ID] || !validName.MatchString(c.Name) || json.Unmarshal(c.Args, &args) != nil || args == nil || c.Malformed != "" && len(args) > 0 {
			t.Errorf("call breaks the contract: id %q, name %q, arguments %q", c.ID, c.Name, c.Args)
		}
		ids[c.ID] = true
	}
	return got.Message
}

func native(name, args string) workers.Response {
	return workers.Response{Message: workers.Message{Calls: []workers.Call{{Name: name, Args: []byte(args)}}}}
}

func said(text string) workers.Response {
	return workers.Response{Message: workers.Message{Text: text}}
}

// show writes a message as its text, then "|name args" for each call, with "!" if it is malformed.
func show(m workers.Message) string {
	var b strings.Builder
	b.WriteString(m.Text)
	for _, c := range m.Calls {
		b.WriteString("|" + c.Name + " " + string(c.Args))
		if c.Malformed != "" {
			b.WriteString("!")
		}
	}
	return b.String()
}

var nativeCases = []struct{ name, args, want string }{
	{"read", `{ "path": "\u0061", "x": 1 }`, `read { "path": "\u0061", "x": 1 }`},
	{"read", ``, `read {}`},
	{"read", `null`, `read {}`},
	{"Read", `{}`, `read {}`},
	{"functions.read_file", `{"file_path":"a"}`, `read {"path":"a"}`},
	{"read<|channel|>commentary", `{}`, `read {}`},
	{"python", `{"cmd":"ls"}`, `python {"cmd":"ls"}`},
	{"shell", `{"cmd":"ls","workdir":"web"}`, `bash {"command":"ls","cwd":"web"}`},
	{"shell", `{"command":["bash","-lc","ls | wc"]}`, `bash {"command":"ls | wc"}`},
	{"shell", `{"command":["rm","a b"]}`, `bash {"command":"rm 'a b'"}`},
	{"grep", `{"-i":true,"start_line":"3"}`, `grep {"ignore_case":true,"offset":3}`},
	{"apply_patch", "*** Begin Patch\n", `apply_patch {"patch":"*** Begin Patch\n"}`},
	{"remote", `{"ref":"{\"n\":1234567890123456789,\"next\":{\"n\":\"2\"}}"}`, `remote {"ref":{"n":1234567890123456789,"next":{"n":2}}}`},
	{"remote", `{"list":"[{\"n\":\"1\"}]","all":"{}"}`, `remote {"list":[{"n":1}],"all":{}}`},
	{"remote", `{"list":"null"}`, `remote {"list":null}`},
	{"remote", `{"either":"{}","any":"{}","loop":"{}"}`, `remote {"either":"{}","any":"{}","loop":"{}"}`},
	{"rm -rf é", `{}`, `rm_-rf__ {}`},
	{"", `{}`, `unnamed {}`},
	{"read", `{"path":"a","file":"b"}`, `read {"path":"a","file":"b"}`},
	{"edit", `{"oldString":"<a>","replace_all":"True"}`, `edit {"old_string":"<a>","replace_all":true}`},
	{"read", `"{\"path\":\"a\"}"`, `read {"path":"a"}`},
	{"read", `{"arguments":{"limit":"20"}}`, `read {"limit":20}`},
	{"read", `{"limit":20.0,"path":7}`, `read {"limit":20,"path":"7"}`},
	{"read", `{"limit":"many"}`, `read {"limit":"many"}`},
	{"write", `{"content":"[1, 2]"}`, `write {"content":"[1, 2]"}`},
	{"todo", `{"todos":"[{\"id\":2,\"depends_on\":[1]}]"}`, `todo {"todos":[{"id":"2","after":["1"]}]}`},
	{"todo", `{"todos":[{"after":"1"},{"after":""}]}`, `todo {"todos":[{"after":["1"]},{"after":[]}]}`},
	{"todo", `{"todos":{"id":"a"}}`, `todo {"todos":[{"id":"a"}]}`},
	{"read", `{path: 'it\'s "a"', x: None,}}`, `read {"path":"it's \"a\"","x":null}`},
	{"read", `{{"path":"a"}}`, `read {"path":"a"}`},
	{"read", `{}{"path":"a"}`, `read {"path":"a"}`},
	{"read", `{"path":"a"`, `read {"path":"a"}`},
	{"read", "```json\n{\"path\":\"a\"}\n```", `read {"path":"a"}`},
	{"write", "{\"content\":\"a\n\\d\\user\\ud83d\\ude00\"}", `write {"content":"a\n\\d\\user😀"}`},
	{"write", `{"path":"a","content":"half a fi`, `write {}!`},
	{"write", `{"path":"a",`, `write {}!`},
	{"write", `{"content":"say "hi" now"}`, `write {}!`},
	{"read", `{"limit":2`, `read {}!`},
	{"todo", `{"todos":[{"id":"1"}`, `todo {}!`},
	{"read", `{"path":"a"}{"path":"b"}`, `read {}!`},
	{"read", `["a"]`, `read {}!`},
	{"read", `"a.go"`, `read {}!`},
}

func TestNativeCalls(t *testing.T) {
	for _, tt := range nativeCases {
		if got := show(mend(t, workers.Request{}, native(tt.name, tt.args))); got != "|"+tt.want {
			t.Errorf("%s %s\n got %s\nwant |%s", tt.name, tt.args, got, tt.want)
		}
	}
}

const (
	readJSON   = `{"name":"read","arguments":{"path":"a"}}`
	readTag    = "<tool_call>" + readJSON + "</tool_call>"
	readCall   = `|read {"path":"a"}`
	patchBegin = "*** Begin Patch\n"
	same       = "the text is left as it is"
)

var textCases = []struct{ text, want string }{
	{"Looking.\n" + readTag + "\n" + readTag, "Looking." + readCall + readCall},
	{"Looking: <tool_call>\n" + readJSON, "Looking:" + readCall},
	{`<tool_call>{"name":"read","arguments":{"path":"a"}</tool_call>`, readCall},
	{`<tool_call>{"name":"read","arguments":"{\"path\":\"a\"}"}}</tool_call>`, readCall},
	{`<tool_call>{"name":"read","path":"a"}</tool_call>`, readCall},
	{`<tool_call>{"name":"write","arguments":{"content":"</tool_call>"}}</tool_call>`, `|write {"content":"</tool_call>"}`},
	{"<function=read>\n<parameter=limit>\n5\n</parameter>\n</function>\n</tool_call>", `|read {"limit":5}`},
	{
		"<tool_call>\n<function=write>\n<parameter=content>\n <a></parameter>\n</think>\n&\n\n</parameter>\n<parameter=path>1</parameter></function></tool_call>",
		`|write {"content":" <a></parameter>\n</think>\n&\n","path":"1"}`,
	},
	{`<function=read>{"path":"a"}</function>`, readCall},
	{"<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>", readCall},
	{`[TOOL_CALLS]read[ARGS]{"path":"a"}[TOOL_CALLS]read[ARGS]{"path":"a"}`, readCall + readCall},
	{"[TOOL_CALLS] [" + readJSON + "," + readJSON + "]", readCall + readCall},
	{"[TOOL_REQUEST]" + readJSON + "[END_TOOL_REQUEST]", readCall},
	{readJSON, readCall},
	{"```json\n{\"name\":\"read_file\",\"parameters\":{\"file\":\"a\"}}\n```", readCall},
	{`<tool_call>{"name":"write","arguments":{"content":"half`, "|write {}!"},
	{"<function=write><parameter=content>half", "|write {}!"},
	{`<tool_call>{"name":"write","arguments":{"content":"x"y` + "\n" + readTag, "|write {}!"},
	{"<think>\n" + readTag + "\n</think>\n\nNo need.", "No need."},
	{"Hmm.\n</think>\n" + readTag, readCall},
	{"<think>\n" + readTag, readCall},
	{"Strip the </think> tag.", same},
	{"Like so:\n```\n</think>\n" + readTag + "\n```", same},
	{"Write `" + readTag + "`", same},
	{"> " + readTag, same},
	{"A model writes " + readTag + " to read.", same},
	{readJSON + "\n" + readJSON, readCall + readCall},
	{`{"tool_uses":[{"recipient_name":"functions.read","parameters":{"path":"a"}}]}`, readCall},
	{"You would send:\n\n    " + readTag + "\n\nThat is all.", same},
	{"One is real.\nTwo ends in </think>\nThree is none.", same},
	{"Hmm.</seed:think>It is 4.", "It is 4."},
	{"<thinking>Hmm</thinking>\nIt is 4.", "It is 4."},
	{"<|channel|>analysis<|message|>Hmm<|end|><|start|>assistant<|channel|>final<|message|>It is 4.", "It is 4."},
	{`{"tool_calls":[{"type":"function","function":` + readJSON + "}]}", readCall},
	{`{"name":"write","arguments":{"content":"half`, "|write {}!"},
	{`<tool_call>{"name":"rm","arguments":{}}</tool_call>`, "|rm {}"},
	{
		"Looking.\n\n<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a</｜DSML｜parameter>\n" +
			"</｜DSML｜invoke>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"limit\" string=\"false\">5</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
		"Looking." + readCall + `|read {"limit":5}`,
	},
	{"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{\"path\":\"a\"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>", readCall},
	{`<|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"a"}<|call|>`, readCall},
	{
		`<|channel|>analysis<|message|>We must read it.<|end|><|start|>assistant<|channel|>commentary to=functions.read<|message|>{"path":"a"}`,
		"<|channel|>analysis<|message|>We must read it." + readCall,
	},
	{`commentary to=functions.read json{"path":"a"}`, "commentary" + readCall},
	{"<function_calls>\n<invoke name=\"write\">\n<parameter name=\"content\"><b>x</b>\n</parameter>\n</invoke>\n</function_calls>", `|write {"content":"<b>x</b>\n"}`},
	{`<minimax:tool_call><invoke name="read"><parameter name="path">a</parameter></invoke></minimax:tool_call>`, readCall},
	{
		`Sure.<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path":"a"}<|tool_call_end|>` +
			`<|tool_call_begin|>functions.read:1<|tool_call_argument_begin|>{"path":"a"}<|tool_call_end|><|tool_calls_section_end|>`,
		"Sure." + readCall + readCall,
	},
	{"<read_file>\n<path>a</path>\n</read_file>", readCall},
	{"<write><path>a</path><append>true</append><content>b</content></write>", "|write {}!"},
	{`<|tool_call>call:read{path:<|"|>a<|"|>}<tool_call|>`, "|read {}!"},
	{"*** Begin Patch\n*** Delete File: a\n*** End Patch\n", `|apply_patch {"patch":"*** Begin Patch\n*** Delete File: a\n*** End Patch"}`},
	{"*** Begin Patch\n*** Add File: a\n+hal", "|apply_patch {}!"},
	{"A patch starts with *** Begin Patch and so on.", same},
	{"I should answer.</think>It is 4.", "It is 4."},
	{"I should answer. </think> It is 4.", "It is 4."},
	{"It strips `</think>` now.", same},
	{`It strips "</think>". Done.`, same},
	{`{"name":"write","arguments":{"content":"a</think>B"}}`, `|write {"content":"a</think>B"}`},
	{"Use <code>read</code>\n<b>edit</b> {\"path\": 1}", same},
	{"<todo>\nNothing is left.\n</todo>", same},
	{`{"action":"read","path":"a"}`, same},
	{`The user is {"name":"ann","arguments":{}}`, same},
	{"Like so:\n```json\n" + readJSON + "\n```\nThat reads a file.", same},
	{"It now has:\n```python\ndef read(path):\n    return f.read(limit=1)\n```", same},
	{`{"name":"read"}`, same},
	{`{"name":"read","description":"Reads.","parameters":{}}`, same},
	{"It opens with <tool_call>", same},
}

func TestTextCalls(t *testing.T) {
	for _, tt := range textCases {
		if tt.want == same {
			tt.want = tt.text
		}
		if got := show(mend(t, workers.Request{}, said(tt.text))); got != tt.want {
			t.Errorf("%s\n got %s\nwant %s", tt.text, got, tt.want)
		}
	}
}

func TestADoubtfulCallIsAskedForAgain(t *testing.T) {
	for text, again := range map[string]string{
		"I will read it.\n```json\n" + readJSON + "\n```":                      readCall,
		"I will read it.\n" + readJSON + "\nThen I will go on.":                readCall,
		"An example looks like this: " + readJSON:                              readCall,
		"You would send:\n" + readTag + "\nThat is all.":                       readCall,
		`Let me look. {"tool":"read","path":"a"}`:                              "|read {}!",
		`{"name":"read","path":"a"}`:                                           "|read {}!",
		`[Calling tool: read with arguments {"path":"a"}]`:                     "|read {}!",
		`<read path="a"/>`:                                                     "|read {}!",
		`[read(path="a")]`:                                                     "|read {}!",
		"Reading.\n```tool_code\nprint(default_api.read(path='a'))\n```":       "|read {}!",
		"Thought: I must look.\nAction: read\nAction Input: {\"path\": \"a\"}": "|read {}!",
	} {
		first := mend(t, workers.Request{}, said(text))
		first.Role = workers.RoleAssistant
		second := mend(t, workers.Request{Messages: []workers.Message{first, {Role: workers.RoleTool}}}, said(text))
		if show(first) != text+"|read {}!" || show(second) != text+again {
			t.Errorf("got %q, and then %q", show(first), show(second))
		}
	}
}

// A stuck model answers the request for its findings with one more call, which is no finding.
func TestAForbiddenCallIsNotTakenForAnAnswer(t *testing.T) {
	if got, want := show(mend(t, workers.Request{ToolChoice: workers.ChoiceNone}, said(readTag))), show(mend(t, workers.Request{}, said(readTag))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTextStaysText(t *testing.T) {
	both := native("edit", "{}")
	both.Message.Text = readTag
	if got := show(mend(t, workers.Request{}, both)); got != readTag+"|edit {}" {
		t.Errorf("beside a native call: %s", got)
	}
}

func TestCutRepliesAreNotRepaired(t *testing.T) {
	for want, resp := range map[string]workers.Response{
		"|write {}!": native("write", `{"path":"a","content":"x"`),
		"|read {}!":  said(`<tool_call>{"name":"read","arguments":{"path":"a"`),
		"":           said("<think>So"),
	} {
		resp.Stop = workers.StopLength
		if got := show(mend(t, workers.Request{}, resp)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIDs(t *testing.T) {
	req := workers.Request{Messages: []workers.Message{{Calls: []workers.Call{{ID: "a"}, {ID: "call00003"}}}}}
	resp := workers.Response{Message: workers.Message{Calls: []workers.Call{{ID: "a"}, {ID: "b"}, {ID: "b"}, {}}}}
	var got []string
	for _, c := range mend(t, req, resp).Calls {
		got = append(got, c.ID)
	}
	if diff := cmp.Diff([]string{"call00004", "b", "call00005", "call00006"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestStreamHidesThinking(t *testing.T) {
	for text, want := range map[string]string{"\n<think>a < b</think>\n\nYes <think>": "Yes <think>", "<th": "<th", "<think>a": ""} {
		for size := 1; size <= len(text); size++ {
			model := workers.ModelFunc(func(_ context.Context, req workers.Request) (workers.Response, error) {
				for i := 0; i < len(text); i += size {
					req.OnText(text[i:min(i+size, len(text))])
				}
				return said(text), nil
			})
			var got strings.Builder
			_, err := repair.Wrap(model).Generate(t.Context(), workers.Request{OnText: func(s string) { got.WriteString(s) }})
			if err != nil || got.String() != want {
				t.Errorf("%q in pieces of %d: got %q, %v", text, size, &got, err)
			}
		}
	}
}

// A model stuck in a loop writes such replies. A quadratic parser would not finish them.
func TestLongRepetitions(t *testing.T) {
	for _, unit := range []string{"<tool_call>", `<tool_call>{"`, "<function=x><parameter=a>", "</parameter> ", "[", "{", "`", "<think>", " }", " ", "<|a|>b c", patchBegin, "<read><path></path>", "read(a=\n"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		mend(t, workers.Request{}, said("<tool_call>"+text))
		mend(t, workers.Request{}, native("read", text))
	}
}

func FuzzArguments(f *testing.F) {
	for _, tt := range nativeCases {
		f.Add(tt.name, tt.args)
	}
	f.Fuzz(func(t *testing.T, name, args string) {
		once := mend(t, workers.Request{}, native(name, args)).Calls[0]
		var want, got map[string]any
		if json.Unmarshal([]byte(args), &want) != nil || want == nil || once.Malformed != "" {
			return
		}
		// With no schema to fit, valid arguments keep their meaning.
		plain := mend(t, workers.Request{}, native("other", args)).Calls[0]
		if err := json.Unmarshal(plain.Args, &got); err != nil || strings.ToValidUTF8(args, "") == args && !cmp.Equal(want, got) {
			t.Errorf("%s became %s", args, plain.Args)
		}
	})
}

func FuzzText(f *testing.F) {
	for _, tt := range textCases {
		f.Add(tt.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := mend(t, workers.Request{}, said(text))
		if len(got.Calls) == 0 && !strings.HasSuffix(text, got.Text) {
			t.Errorf("the text became %q", got.Text)
		}
	})
}

package repair_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/workers"
)

func TestALeakedCallIsRun(t *testing.T) {
	const dsml = "<@calls>\n<@invoke name=\"read\">\n<@parameter name=\"path\" string=\"true\">a</@parameter>\n</@invoke>\n</@calls>"
	for _, text := range []string{
		strings.ReplaceAll(dsml, "@", "｜｜DSML｜｜ "),
		strings.ReplaceAll(dsml, "@", "‖DSML‖"),
		strings.ReplaceAll(dsml, "@", "|DSML|"),
		`analysisWe must look.assistantcommentary to=functions.read json{"path":"a"}`,
		`<|tool_calls_section_begin|> <|tool_call_begin|> functions.read:7 <|tool_call_argument_begin|> {"path": "a"} <|tool_call_end|>`,
		`{"function":"read","params":{"path":"a"}}`,
		`{"thought":"I must look.","tool":"view","args":{"file":"a"}}`,
	} {
		calls := mend(t, workers.Request{}, said(text)).Calls
		if got := strings.ReplaceAll(show(workers.Message{Calls: calls}), `: "`, `:"`); got != readCall {
			t.Errorf("%s\n got %s", text, got)
		}
	}
}

func TestALeakedCallThatCannotBeReadIsNoAnswer(t *testing.T) {
	for _, text := range []string{
		"I will look.\n\n<｜DSML｜function_calls",
		"I will look.<|tool_calls_section_begin|><|tool_calls_section_end|>",
		"[TOOL_CALL]\n{tool => \"shell\", args => {\n  --command \"ls\"\n}}\n[/TOOL_CALL]",
		"<function_call>\n<name>read</name>\n<arguments>{\"path\":\"a\"}</arguments>\n</function_call>",
		"<tool_use>\n<tool_name>read</tool_name>\n<parameters>\n<path>a</path>\n</parameters>\n</tool_use>\nI will wait.",
		`<|tool_call_start|>[read(path="a")]<|tool_call_end|>Reading it.`,
		`<tool_call>read(path="a")</tool_call>`,
		`read:0<|tool_call_argument_begin|>{"path":"a"}<|tool_calls_section_end|>`,
		`functions.read:0{"path":"a"}`,
		"assistant to=functions.read stray words json\n{\"path\":\"a\"}",
		`analysisLook.assistantcommentary to=repo_browser.open_file json{"path":"a"}`,
		"Looking. " + readTag + "The file is empty.",
		`[Tool call: read({"path":"a"})]`,
		"thought\ncall:write_file{content:hi,path:a}",
	} {
		got := mend(t, workers.Request{}, said(text))
		if len(got.Calls) != 1 || (got.Calls[0].Name == "read" && got.Calls[0].Malformed == "") {
			t.Errorf("%s\n got %s", text, show(got))
		}
	}
}

func TestAnAnswerIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		`{"name":"read","parameters":["path","limit"],"line":3}`,
		`{"tool":"grep","input":"a.go","verdict":"safe"}`,
		`[{"name":"search","parameters":{"term":"string"}}]`,
		"```json\n{\"name\":\"replace\",\"args\":2}\n```",
		`{"finding":"It misses <tool_call>{\"name\":\"read\"}</tool_call>"}`,
		"Use it so:\n```python\nimport store\n\nread(path=\"a\")\nprint(1)\n```",
		"<tool_call> tags are now parsed as we read the stream.",
		"For example: " + readTag + " is what it sends.",
		"The last token is <|tool_call_end|>",
		"It is done.<|im_end|>",
		`{"summary":"It splits \" a.</think>B in two"}`,
		`text = re.sub(r".*?</think>\s*", "", text)`,
		`text = re.sub('.*?</think>', '', text)`,
		"It handles </think>-only replies.",
		"It drops **</think>** now.",
		"It drops:\n- all before </think>\n- blank lines",
	} {
		if got := show(mend(t, workers.Request{}, said(text))); got != text {
			t.Errorf("%s\n got %s", text, got)
		}
	}
}

func TestNotesKeepTheCallsThatTheyQuote(t *testing.T) {
	for _, text := range []string{
		"The last call was:\n" + readJSON,
		"Still to apply:\n" + patchBegin + "*** Delete File: a\n*** End Patch",
		"This was cut: {\"name\":\"write\",\"arguments\":{…}}\nNext, run the tests.",
	} {
		if got := show(mend(t, workers.Request{ToolChoice: workers.ChoiceNone}, said(text))); got != text {
			t.Errorf("%s\n got %s", text, got)
		}
	}
	if got := show(mend(t, workers.Request{ToolChoice: workers.ChoiceNone}, said("Notes.\n"+readTag))); got != "Notes."+readCall {
		t.Errorf("a template's call stayed in the notes: %s", got)
	}
}

// A model stuck in a loop writes such replies. A quadratic parser would not finish them.
func TestLongRepetitionsInProse(t *testing.T) {
	for _, unit := range []string{"<function=x>{}\n", patchBegin + "x\n", "<tool_call> a b\n", "<read><x>\n.", "<", "a.</think>", `{"a":1} b`, "to=a.b "} {
		t.Run(fmt.Sprintf("%q", unit), func(t *testing.T) {
			mend(t, workers.Request{}, said("So.\n"+strings.Repeat(unit, 1<<20/len(unit))))
		})
	}
}

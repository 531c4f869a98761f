package mcpclient

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestRemoteResultsBecomeText(t *testing.T) {
	w := resultWriter{t.TempDir(), strings.Clone}
	for source, want := range map[string]string{
		`{"content":[]}`:                `(no output)`,
		`{"content":[],"isError":true}`: `Error: the tool failed, and gave no reason.`,
		`{"content":[{"type":"image","mimeType":"image/png","data":"AAE="}]}`:             `[image: image/png, 2 bytes, saved as DIR/mcp-b413f47d13ee.png]`,
		`{"content":[{"type":"audio","mimeType":"audio/../x","data":"AAE="}]}`:            `[audio: audio/../x, 2 bytes, saved as DIR/mcp-b413f47d13ee.bin]`,
		`{"content":[{"type":"resource_link","uri":"a://b","name":"B"}]}`:                 `[link: a://b, B]`,
		`{"content":[{"type":"resource","resource":{"uri":"a://b","text":"hi"}}]}`:        "[resource a://b]\nhi",
		`{"content":[],"structuredContent":{"a":"<b>"}}`:                                  `{"a":"<b>"}`,
		`{"content":[{"type":"text","text":"Found it"}],"structuredContent":{"n":22}}`:    "Found it\n{\"n\":22}",
		`{"content":[{"type":"text","text":"a\nb"}],"structuredContent":{"text":"a\nb"}}`: "a\nb",
		`{"content":[{"type":"text","text":"{\"n\": 22}"}],"structuredContent":{"n":22}}`: `{"n": 22}`,

		`{"content":[{"type":"text","text":"{\"a\":\"<\\n\\u00e9\"}"}],"structuredContent":{"a":"<\né"}}`:        `{"a":"<\n\u00e9"}`,
		`{"content":[{"type":"text","text":"[1234567890123456789]"}],"structuredContent":[1234567890123456789]}`: `[1234567890123456789]`,

		`{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAE="}],"structuredContent":{"all":[{"data":"AAE="}]}}`: `[audio: audio/wav, 2 bytes, saved as DIR/mcp-b413f47d13ee.wav]
{"all":[{"data":"[audio: audio/wav, 2 bytes, saved as DIR/mcp-b413f47d13ee.wav]"}]}`,

		`{"content":[{"type":"text","text":"Build 1403 finished."}],"structuredContent":{"failed":3,"passed":40}}`:   "Build 1403 finished.\n" + `{"failed":3,"passed":40}`,
		`{"content":[{"type":"text","text":"3"}],"structuredContent":{"failed":3}}`:                                  "3\n" + `{"failed":3}`,
		`{"content":[{"type":"text","text":"ok"}],"structuredContent":{"next":null,"rows":[]}}`:                      "ok\n" + `{"next":null,"rows":[]}`,
		`{"content":[{"type":"text","text":"[1234567890123456800]"}],"structuredContent":[1234567890123456789]}`:     "[1234567890123456800]\n[1234567890123456789]",
		`{"content":[{"type":"text","text":"a"},{"type":"text","text":"2"}],"structuredContent":{"result":["a",2]}}`: "a\n2",
		`{"content":[],"structuredContent":{"result":[]}}`:                                                           `{"result":[]}`,
	} {
		var result sdk.CallToolResult
		if err := json.Unmarshal([]byte(source), &result); err != nil {
			t.Fatal(err)
		}
		result.StructuredContent = decodeExactly(gjson.Get(source, "structuredContent").Raw)
		if got := strings.ReplaceAll(w.result(&result).Text, w.dir+string(filepath.Separator), "DIR/"); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}

	long := strings.Repeat("é", maxResultBytes)
	got := w.result(&sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: long}}}).Text
	saved, _ := filepath.Glob(filepath.Join(w.dir, "*.txt"))
	if whole, _ := os.ReadFile(saved[0]); string(whole) != long || len(got) > maxResultBytes+500 {
		t.Errorf("showed %d bytes and saved %d", len(got), len(whole))
	}
	fixture.Contains(t, got, "é\n[cut after", saved[0])
}

var oddSchemas = map[string]string{
	`{"properties":{"a":{"anyOf":[{"$ref":"#/$defs/A"},{"type":"null"}]}},"$defs":{"A":{"type":"object"}}}`:                                  `{"$defs":{"A":{"type":"object"}},"properties":{"a":{"anyOf":[{"$ref":"#/$defs/A"},{"type":"null"}]}},"type":"object"}`,
	`{"properties":{"a":{"anyOf":[{"type":"object"},{"type":"null"}]},"b":{"$ref":"#/properties/a"},"c":{"$ref":"#/properties/a/anyOf/0"}}}`: `{"properties":{"a":{"anyOf":[{"type":"object"},{"type":"null"}]},"b":{"type":["null","object"]},"c":{"type":"object"}},"type":"object"}`,
	`{"properties":{"a":{"$ref":"#/properties/a"},"b":{"enum":[1234567890123456789],"minLength":1}}}`:                                        `{"properties":{"a":{},"b":{"enum":[1234567890123456789],"minLength":1}},"type":"object"}`,

	`null`: `{"properties":{},"type":"object"}`,
	`{"$schema":"x","properties":null,"required":["gone"]}`:                                        `{"properties":{},"type":"object"}`,
	`{"properties":{"a":{"type":"array","required":true},"b":{"type":"any"},"c":true}}`:            `{"properties":{"a":{"items":{},"type":"array"},"b":{},"c":{}},"type":"object"}`,
	`{"oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}}}]}`:                 `{"properties":{"a":{},"b":{}},"type":"object"}`,
	`{"properties":{"a":{"type":"string","pattern":"(?!x)"},"b":{"$ref":"#/properties/a"}}}`:       `{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"type":"object"}`,
	`{"properties":{"a":{"minimum":0,"exclusiveMinimum":true},"b":{"items":[{"type":"string"}]}}}`: `{"properties":{"a":{"minimum":0},"b":{"items":{"anyOf":[{"type":"string"}]}}},"type":"object"}`,
	`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":{"$ref":"#/$defs/A"}}}}}`:                 `{"$defs":{"A":{"properties":{"a":{"$ref":"#/$defs/A"}}}},"properties":{"a":{"$ref":"#/$defs/A"}},"type":"object"}`,
}

func repairSource(source string) (json.RawMessage, map[string]string) {
	return repairSchema(decodeExactly(source)) // what is not JSON stands for no schema
}

func TestOddSchemasAreRepaired(t *testing.T) {
	for source, want := range oddSchemas {
		if got, _ := repairSource(source); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
	schema, renamed := repairSource(`{"properties":{"$top":{}},"required":["$top"]}`)
	fixture.Lacks(t, string(schema), "$")
	if len(renamed) != 1 {
		t.Fatalf("renamed %v", renamed)
	}
	for name := range renamed {
		args, _ := agentTool{RemoteTool: RemoteTool{renamed: renamed}}.arguments([]byte(`{"` + name + `":12345678901234567890}`))
		fixture.Contains(t, string(args), `{"$top":12345678901234567890}`)
	}
}

func FuzzRepairSchema(f *testing.F) {
	for source := range oddSchemas {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		repaired, _ := repairSource(source)
		var schema jsonschema.Schema
		if err := json.Unmarshal(repaired, &schema); err != nil || schema.Type != "object" {
			t.Errorf("%s: %v", repaired, err)
		}
	})
}

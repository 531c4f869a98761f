package configs_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	if diff := cmp.Diff(string(configs.Schema()), fixture.Read(".", "muster.schema.json")); diff != "" {
		t.Errorf("run: go run ./cmd/muster config schema > configs/muster.schema.json\n%s", diff)
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(configs.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	valid := map[string]bool{
		fixture.Read(".", "default.yaml"): true, "verify: make": true, "agents:\n  code:\nlimits: {time: 1h30m}": true,
		"verfy: make": false, "verify: {when: never}": false, "limits: {parallel: 0}": false, "limits: {time: soon}": false,
		"agents: {a: {tools: read}}": false, "agents: {a: {temperature: 3}}": false, "models: {m: {price: {in: 1}}}": false,
	}
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range pages {
		content, _ := os.ReadFile(page)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(content, -1) {
			// A task of a suite is no configuration, and nor is a campaign.
			hasOtherFiles := filepath.Base(page) == "eval.md" || filepath.Base(page) == "campaigns.md"
			valid[string(block[1])] = !hasOtherFiles || !bytes.HasPrefix(block[1], []byte("prompt:"))
		}
	}
	for source, want := range valid {
		var value any
		data, err := yaml.YAMLToJSON([]byte(source))
		if err != nil || json.Unmarshal(data, &value) != nil {
			t.Fatalf("%s: %v", source, err)
		}
		if bySchema, byLoader := resolved.Validate(value), configs.Default().Merge("f", source); (bySchema == nil) != want || (byLoader == nil) != want {
			t.Errorf("%s\nschema: %v\nloader: %v", source, bySchema, byLoader)
		}
	}
}

package batchrun

import (
	"strings"
	"testing"
)

const safeSchema = `"type":"object","properties":{"safe":{"type":"boolean"}},"required":["safe"]`

// schemas maps each to a part of its error, or to "" if it asks for a boolean named safe.
var schemas = map[string]string{
	`{` + safeSchema + `,"x-mine":1}`:                                                          "",
	`{"name":"n","strict":true,"schema":{` + safeSchema + `}}`:                                 "",
	`{"response_format":{"type":"json_schema","json_schema":{"schema":{` + safeSchema + `}}}}`: "",
	`{"type":"function","function":{"name":"n","parameters":{` + safeSchema + `}}}`:            "",
	`{"$schema":"http://json-schema.org/draft-07/schema",` + safeSchema + `}`:                  "",
	`{"$schema":"http://json-schema.org/draft-04/schema#",` + safeSchema + `}`:                 "",
	`{"$schema":"http://json-schema.org/draft/2020-12/schema#",` + safeSchema + `}`:            "",
	`{"$schema":"https://json-schema.org/draft/2019-09/schema",` + safeSchema + `}`:            "",
	`{"$schema":"mine",` + safeSchema + `}`:                                                    "is unknown",
	"\n{\"schema\":\n{\"properties\":{\"safe\":\n{\"type\":\"bool\"}}}}":                       `line 4: "bool" is no type of JSON Schema, so no answer could fit; did you mean "boolean"?`,
	`{"anyOf":[{"type":["string","int"]}]}`:                                                    `"integer"?`,
	"{\"type\":\"object\",\n\"requierd\":[\"a\"]}":                                             `line 2: "requierd" is no keyword`,
	`{"safe":true,"title":"x"}`:                                                                "any answer would fit",
	`{}`:                                                                                       "any answer would fit",
	`[{"safe":true}]`:                                                                          "any answer would fit",
	`{"properties":{"safe":"boolean"}}`:                                                        "where a schema belongs",
	`{"properties":{"safe":{"required":true}}}`:                                                "a list of names",
	`{"properties":{"safe":{}},"required":["save"],"additionalProperties":false}`:              "no answer could fit",
	`{"$schema":"https://json-schema.org/draft/2020-12/schema","items":[{"type":"string"}]}`:   "prefixItems",
	"{\n\"type\":\"object\",\n}":                                                               "line 3 is not JSON",
}

func TestReadSchema(t *testing.T) {
	for source, want := range schemas {
		read, err := ReadSchema(source)
		if err != nil || want != "" {
			if err == nil || want == "" || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", source, err, want)
			}
			continue
		}
		v, err := newValidator(read)
		if err != nil {
			t.Fatal(err)
		}
		_, good := v.read(`{"safe":true}`)
		_, bad := v.read(`{"safe":"yes"}`)
		if good != "" || bad == "" {
			t.Errorf("%s: the problems are %q and %q", source, good, bad)
		}
	}
}

func TestAStoredLaxSchemaStillOpens(t *testing.T) {
	if _, err := newValidator([]byte(`{"type":"object","mine":1}`)); err != nil {
		t.Error(err)
	}
}

func FuzzReadSchema(f *testing.F) {
	for source := range schemas {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		read, err := ReadSchema(source)
		if err != nil {
			return
		}
		if _, err := ReadSchema(string(read)); err != nil {
			t.Fatalf("%s became %s, which is refused: %v", source, read, err)
		}
	})
}

package configs

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/muster/muster/internal/defs/yamltree"
)

// Schema returns the JSON Schema of a configuration file, for editors.
func Schema() []byte {
	schema := schemaOf(reflect.TypeFor[Config](), "")
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "muster configuration"
	data, _ := json.MarshalIndent(schema, "", "  ") // it holds only maps, lists, strings and numbers
	return append(data, '\n')
}

// schemaOf describes what [yamltree.Decode] accepts for a field. Every value may be left empty.
func schemaOf(t reflect.Type, tag reflect.StructTag) map[string]any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	schema := map[string]any{}
	if t.Kind() == reflect.Interface {
		return schema
	}
	types := []string{"string"}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		schema["pattern"] = `^([0-9.]+ *(ns|us|ms|s|m|h) *)+$`
	case kind == reflect.Struct:
		properties := map[string]any{}
		types[0] = "object"
		for _, key := range yamltree.Keys(t) {
			properties[key.Name] = schemaOf(key.Type, key.Tag)
			if key.Short {
				types = append(types, "string")
			}
		}
		schema["properties"] = properties
		schema["additionalProperties"] = false
	case kind == reflect.Map:
		types[0] = "object"
		schema["additionalProperties"] = schemaOf(t.Elem(), "")
	case kind == reflect.Slice:
		types[0] = "array"
		schema["items"] = map[string]any{"type": "string"}
		if t.Elem().Kind() == reflect.Struct {
			schema["items"] = schemaOf(t.Elem(), "")
		}
	case kind == reflect.Bool:
		types[0] = "boolean"
	case kind == reflect.Int:
		types[0] = "integer"
	case kind == reflect.Float64:
		types[0] = "number"
	}
	schema["type"] = append(types, "null")
	if doc := tag.Get("doc"); doc != "" {
		schema["description"] = doc
	}
	if enum := tag.Get("enum"); enum != "" {
		schema["enum"] = strings.Split(enum, "|")
	}
	for name, keyword := range map[string]string{"min": "minimum", "max": "maximum"} {
		if bound := tag.Get(name); bound != "" {
			schema[keyword] = json.Number(bound)
		}
	}
	return schema
}

package scripted

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// walkSchema visits a schema and each one within it. A property's name is never taken for a keyword.
func walkSchema(schema object, visit func(object) error) error {
	if schema == nil {
		return nil
	}
	if err := visit(schema); err != nil {
		return err
	}
	inner := slices.Concat(schema.list("anyOf"), schema.list("oneOf"), schema.list("allOf"), []object{schema.child("items")})
	for _, key := range []string{"properties", "$defs"} {
		for _, raw := range schema.child(key) {
			inner = append(inner, as[object](raw))
		}
	}
	for _, s := range inner {
		if err := walkSchema(s, visit); err != nil {
			return err
		}
	}
	return nil
}

// checkGeminiSchema checks one schema against the subset that Gemini takes.
func (d *dialect) checkGeminiSchema(schema object) error {
	for keyword := range strings.FieldsSeq(d.bannedKeywords) {
		if schema[keyword] != nil {
			return d.unknown.with("$FIELD", keyword)
		}
	}
	if schema.has("type") && !schema.isText("type") {
		return fmt.Errorf("type %s: Proto field is not repeating, cannot start list", schema["type"])
	}
	for _, value := range as[[]json.RawMessage](schema["enum"]) {
		if value[0] != '"' {
			return fmt.Errorf("enum: Invalid value (TYPE_STRING), %s", value)
		}
	}
	for _, name := range as[[]string](schema["required"]) {
		if !schema.child("properties").has(name) {
			return fmt.Errorf("required: property %q is not defined", name)
		}
	}
	return nil
}

// checkStrict checks one schema against OpenAI's strict mode.
func checkStrict(schema object) error {
	if !schema.has("properties") {
		return nil
	}
	closed := string(schema["additionalProperties"]) == "false"
	allRequired := len(as[[]string](schema["required"])) == len(schema.child("properties"))
	if closed && allRequired {
		return nil
	}
	return refusal{
		code: "invalid_function_parameters",
		text: "Invalid schema: 'additionalProperties' must be false, and 'required' must include every key in properties.",
	}
}

package batchrun

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/muster/muster/internal/text"
)

// These are the two dialects that the validator has, as it spells them.
const (
	draft7    = "http://json-schema.org/draft-07/schema#"
	draft2020 = "https://json-schema.org/draft/2020-12/schema"
)

// maxSchemaBytes is far more than a model could be sent with every item.
const maxSchemaBytes = 1 << 20

// dialectName matches the usual spellings of a dialect's address.
var dialectName = text.Regexp(`(?i)^(?:https?://)?(?:www\.)?(?:json-schema\.org/)?(?:draft[-/]?0?([467]|2019-09|2020-12)|draft|latest)?/?(?:schema)?(?:\.json)?/?#?$`)

// wrapperKeys hold the schema in the requests of OpenAI's and Anthropic's APIs.
var wrapperKeys = []string{"schema", "json_schema", "response_format", "text", "format", "output_format", "function", "parameters", "input_schema", "inputSchema"}

// ReadSchema returns the JSON Schema in source, compact and without an API's wrapper. It refuses what the validator
// would ignore in silence, and a schema that plainly every answer fits, or none. The error names the line.
func ReadSchema(source string) (json.RawMessage, error) {
	if len(source) > maxSchemaBytes {
		return nil, errors.New("it is larger than 1 MiB, and every item's prompt would hold it; keep only what an answer needs")
	}
	if err := json.Unmarshal([]byte(source), new(json.RawMessage)); err != nil {
		offset := len(source)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = int(syntax.Offset)
		}
		return nil, fmt.Errorf("line %d is not JSON: %w", lineAt(source, offset-1), err)
	}
	root := unwrap(gjson.Parse(source))
	c := schemaChecker{source: source}
	if err := c.checkRoot(root); err != nil {
		return nil, err
	}
	dialect, err := c.dialect(root)
	if err != nil {
		return nil, err
	}
	schema := root.Raw
	if dialect == draft7 || root.Get("$schema").Exists() {
		schema, _ = sjson.Set(schema, "$schema", dialect) // the path is valid
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(schema)); err != nil {
		return nil, err
	}
	_, err = resolve(compact.Bytes())
	return compact.Bytes(), err
}

func lineAt(source string, offset int) int {
	return 1 + strings.Count(source[:max(0, min(offset, len(source)))], "\n")
}

// unwrap returns the schema inside any number of wrappers.
func unwrap(doc gjson.Result) gjson.Result {
	isSchema := doc.Get("properties").Exists() || slices.Contains(typeNames, doc.Get("type").Str)
	for _, key := range wrapperKeys {
		if inner := doc.Get(key); inner.IsObject() && !isSchema {
			return unwrap(inner)
		}
	}
	return doc
}

// A schemaChecker walks through one schema.
type schemaChecker struct {
	source string
	// older and newer are keywords that only draft 7 has, and that only draft 2020-12 has.
	older, newer gjson.Result
}

func (c *schemaChecker) errorAt(at gjson.Result, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", lineAt(c.source, at.Index), text.Printable(fmt.Sprintf(format, args...)))
}

func (c *schemaChecker) checkRoot(root gjson.Result) error {
	constrains := false
	for key := range root.ForEach {
		known, ok := keywords()[key.Str]
		misspelt := !ok && text.Closest(key.Str, []string{"type", "properties", "required"}) != ""
		constrains = constrains || known.constrains || misspelt
	}
	if !constrains {
		return c.errorAt(root, `it has no keyword that limits an answer, so any answer would fit. Describe the answer instead of giving an example, `+
			`as in {"type": "object", "properties": {"safe": {"type": "boolean"}}, "required": ["safe"]}`)
	}
	return c.checkSchema(root)
}

func (c *schemaChecker) checkSchema(schema gjson.Result) error {
	if schema.IsBool() {
		return nil
	}
	if !schema.IsObject() {
		return c.errorAt(schema, `%s stands where a schema belongs; write an object such as {"type": "string"}`, text.Clip(text.OneLine(schema.Raw), maxTitle))
	}
	seen := map[string]bool{}
	for key, value := range schema.ForEach {
		if seen[key.Str] {
			return c.errorAt(key, "%q comes twice in one object; keep one", key.Str)
		}
		seen[key.Str] = true
		if err := c.checkKeyword(key, value); err != nil {
			return err
		}
	}
	if schema.Get("additionalProperties").Type != gjson.False || seen["patternProperties"] {
		return nil
	}
	properties := schema.Get("properties").Map()
	for _, name := range schema.Get("required").ForEach {
		if _, ok := properties[name.Str]; !ok {
			return c.errorAt(name, `%q is required, but "properties" lacks it and no others are allowed, so no answer could fit; %s`,
				name.Str, text.Choices(name.Str, slices.Sorted(maps.Keys(properties))))
		}
	}
	return nil
}

func (c *schemaChecker) checkKeyword(key, value gjson.Result) error {
	name := key.Str
	known, ok := keywords()[name]
	switch {
	case name == "nullable" && value.Bool():
		return c.errorAt(key, `JSON Schema has no "nullable"; write the type as in ["string", "null"]`)
	case strings.HasPrefix(name, "x-"):
		return nil
	case !ok:
		return c.errorAt(key, "%q is no keyword of JSON Schema, so it would be ignored; %s", name, keywordHint(name))
	case name == "dependencies", name == "additionalItems", name == "items" && value.IsArray():
		c.older = key
	case slices.Contains(newerKeywords, name):
		c.newer = key
	}
	if !known.takes.fits(value) {
		return c.errorAt(key, "%q takes %s", name, known.takes)
	}
	switch known.takes {
	case aSchema:
		return c.checkSchema(value)
	case someTypes:
		return c.checkTypes(value)
	case schemaOrList, schemaList, schemaMap:
		if known.takes == schemaOrList && !value.IsArray() {
			return c.checkSchema(value)
		}
		for _, inner := range value.ForEach {
			if name == "dependencies" && inner.IsArray() {
				continue
			}
			if err := c.checkSchema(inner); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

func keywordHint(name string) string {
	if near := text.Closest(name, slices.Sorted(maps.Keys(keywords()))); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return `put a field of the answer under "properties", and begin a key of your own with "x-"`
}

func (c *schemaChecker) checkTypes(value gjson.Result) error {
	for _, name := range value.ForEach { // a string gives itself
		if !slices.Contains(typeNames, name.Str) {
			meant := name.Str
			if usual, ok := typeSlips[strings.ToLower(meant)]; ok {
				meant = usual
			}
			return c.errorAt(name, "%s is no type of JSON Schema, so no answer could fit; %s", name.Raw, text.Choices(meant, typeNames))
		}
	}
	return nil
}

// dialect returns the one of the validator's dialects in which the checked schema means what it says.
func (c *schemaChecker) dialect(root gjson.Result) (string, error) {
	declared := root.Get("$schema")
	m := dialectName().FindStringSubmatch(strings.TrimSpace(declared.Str))
	if m == nil {
		return "", c.errorAt(declared, "the dialect %s is unknown; write %q, or leave out $schema", declared.Raw, draft2020)
	}
	isOlder := len(m[1]) == 1 || m[1] != "2020-12" && c.older.Exists()
	switch {
	case isOlder && c.newer.Exists():
		return "", c.errorAt(c.newer, "draft 7 has no %q, so it would be ignored; write the whole schema for %s", c.newer.Str, draft2020)
	case isOlder:
		return draft7, nil
	case c.older.Exists():
		return "", c.errorAt(c.older, "draft 2020-12 would ignore this %q; use prefixItems or dependentRequired, or set $schema to %q", c.older.Str, draft7)
	}
	return draft2020, nil
}

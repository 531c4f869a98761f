package mcpclient

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxSchemaDepth is where a schema is cut off, and anything is allowed.
const maxSchemaDepth = 24

type schemaNode = map[string]any

var oddInArgument = regexp.MustCompile(`[^\w.-]`)

// mendSchema returns a tool's schema in a form that providers take, since one that they refuse fails
// every request of the agent. It only ever allows more: the server checks the arguments anyway.
// renamed gives the server's names for the arguments that needed another.
func mendSchema(schema any) (mended json.RawMessage, renamed map[string]string) {
	root, _ := schema.(schemaNode)
	m := schemaMender{root}
	top := m.mend(root, 0)
	properties, required := schemaNode{}, map[string]bool{}
	m.gather(top, properties, required, 0)

	renamed = map[string]string{}
	named, needed := schemaNode{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		safe := oddInArgument.ReplaceAllString(name, "_")
		if safe != name || len(name) > 64 || name == "" {
			safe = fmt.Sprintf("%.55s_%.2x", safe, sha256.Sum256([]byte(name)))
			renamed[safe] = name
		}
		if named[safe] = properties[name]; required[name] {
			needed = append(needed, safe)
		}
	}
	out := schemaNode{"type": "object", "properties": named}
	if len(needed) > 0 {
		out["required"] = needed
	}
	for _, key := range []string{"$defs", "definitions", "additionalProperties"} {
		if value, ok := top[key]; ok {
			out[key] = value
		}
	}
	mended, _ = json.Marshal(out) // it came from JSON
	return mended, renamed
}

type schemaMender struct{ root schemaNode }

// gather collects the properties of a mended schema and of its alternatives,
// which providers refuse at the top. required is nil within an alternative.
func (m schemaMender) gather(s, properties schemaNode, required map[string]bool, depth int) {
	own, _ := s["properties"].(schemaNode)
	for name, property := range own {
		if earlier, ok := properties[name]; !ok {
			properties[name] = property
		} else if required == nil && fmt.Sprint(earlier) != fmt.Sprint(property) {
			properties[name] = schemaNode{"anyOf": []any{earlier, property}}
		}
	}
	if names, ok := s["required"].([]string); ok && required != nil {
		for _, name := range names {
			required[name] = true
		}
	}
	if target := m.definition(s["$ref"]); target != nil && depth < 2 {
		m.gather(m.mend(target, 0), properties, required, depth+1)
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		if key != "allOf" {
			required = nil
		}
		parts, _ := s[key].([]any)
		for _, part := range parts {
			m.gather(part.(schemaNode), properties, required, depth+1)
		}
	}
}

// definition returns what a reference names, if that is one of the schema's own definitions.
func (m schemaMender) definition(ref any) schemaNode {
	path, _ := ref.(string)
	for _, key := range []string{"$defs", "definitions"} {
		if name, ok := strings.CutPrefix(path, "#/"+key+"/"); ok {
			all, _ := m.root[key].(schemaNode)
			target, _ := all[name].(schemaNode)
			return target
		}
	}
	return nil
}

// mend keeps the keywords that help a model, where their values are well formed.
func (m schemaMender) mend(schema any, depth int) schemaNode {
	in, _ := schema.(schemaNode)
	out := schemaNode{}
	if depth > maxSchemaDepth {
		return out
	}
	for key, value := range in {
		if value = m.keyword(key, value, depth+1); value != nil {
			out[key] = value
		}
	}
	if ref, ok := in["$ref"].(string); ok && out["$ref"] == nil {
		out = m.sibling(ref, out)
	}
	if kinds, _ := out["type"].([]string); out["items"] == nil && (out["type"] == "array" || slices.Contains(kinds, "array")) {
		out["items"] = schemaNode{}
	}
	return out
}

// sibling stands in for a reference to another property, which some generators write for a repeated type.
func (m schemaMender) sibling(ref string, out schemaNode) schemaNode {
	target := m.root
	for step := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
		target, _ = target[step].(schemaNode)
	}
	if kinds := schemaTypes(target["type"]); kinds != nil && out["type"] == nil {
		out["type"] = kinds
	}
	return out
}

// keyword returns the value to keep for a keyword, or nil.
func (m schemaMender) keyword(key string, value any, depth int) any {
	switch key {
	case "type":
		return schemaTypes(value)
	case "default", "const":
		return value
	case "required":
		if names := stringsOf(value); len(names) > 0 {
			return names
		}
	case "$ref":
		if m.definition(value) != nil {
			return value
		}
	}
	switch v := value.(type) {
	case string:
		if key == "description" || key == "format" || key == "pattern" && portablePattern(v) {
			return v
		}
	case float64:
		if slices.Contains([]string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}, key) ||
			slices.Contains([]string{"minLength", "maxLength", "minItems", "maxItems"}, key) && v >= 0 && v == float64(int32(v)) {
			return v
		}
	case bool:
		if key == "uniqueItems" || key == "additionalProperties" && v {
			return v
		}
	case []any:
		return m.listKeyword(key, v, depth)
	case schemaNode:
		if key == "items" || key == "additionalProperties" {
			return m.mend(v, depth)
		}
		if key == "properties" || key == "$defs" || key == "definitions" {
			named := schemaNode{}
			for name, inner := range v {
				named[name] = m.mend(inner, depth)
			}
			return named
		}
	}
	return nil
}

func (m schemaMender) listKeyword(key string, list []any, depth int) any {
	if len(list) == 0 || !slices.Contains([]string{"enum", "anyOf", "oneOf", "allOf", "items"}, key) {
		return nil
	}
	if key == "enum" {
		return list
	}
	parts := make([]any, len(list))
	for i, part := range list {
		parts[i] = m.mend(part, depth)
	}
	if key == "items" { // an older draft's tuple
		return schemaNode{"anyOf": parts}
	}
	return parts
}

// portablePattern reports whether the regular expression engines of providers agree on a pattern.
func portablePattern(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && !strings.Contains(strings.ToLower(pattern), `\p`)
}

// schemaTypes returns a type, or a list of them, or nil if one is unknown.
func schemaTypes(value any) any {
	kinds := stringsOf(value)
	if kind, ok := value.(string); ok {
		kinds = []string{kind}
	}
	for _, kind := range kinds {
		if !slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, kind) {
			return nil
		}
	}
	switch len(kinds) {
	case 0:
		return nil
	case 1:
		return kinds[0]
	}
	return kinds
}

// stringsOf returns the texts in a list, sorted and without repeats.
func stringsOf(value any) (texts []string) {
	list, _ := value.([]any)
	for _, item := range list {
		if s, ok := item.(string); ok {
			texts = append(texts, s)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

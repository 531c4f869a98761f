package mcpclient

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSchemaDepth is deeper than any useful schema. Below it, a schema is cut off and allows anything.
	maxSchemaDepth = 24
	// maxArgumentName is the longest name of an argument that providers take.
	maxArgumentName = 64
	// maxRefDepth stops collectProperties at a definition that refers to itself.
	maxRefDepth = 2
)

type schemaNode = map[string]any

var oddInArgument = regexp.MustCompile(`[^\w.-]`)

// repairSchema returns a tool's schema in a form that providers take, since one that they refuse fails
// every request of the agent. It only ever allows more: the server checks the arguments anyway.
// renamed gives the server's names for the arguments that needed another.
func repairSchema(schema any) (repaired json.RawMessage, renamed map[string]string) {
	root, _ := schema.(schemaNode)
	m := schemaRepairer{root: root}
	top := m.repair(root, 0)
	properties := schemaNode{}
	required := map[string]bool{}
	m.collectProperties(top, properties, required, 0)

	renamed = map[string]string{}
	safeProperties := schemaNode{}
	var safeRequired []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		safe := safeArgumentName(name)
		if safe != name {
			renamed[safe] = name
		}
		safeProperties[safe] = properties[name]
		if required[name] {
			safeRequired = append(safeRequired, safe)
		}
	}
	out := schemaNode{"type": "object", "properties": safeProperties}
	if len(safeRequired) > 0 {
		out["required"] = safeRequired
	}
	for _, key := range []string{"$defs", "definitions", "additionalProperties"} {
		if value, ok := top[key]; ok {
			out[key] = value
		}
	}
	repaired, _ = json.Marshal(out) // it came from JSON
	return repaired, renamed
}

// safeArgumentName returns name if providers take it. Otherwise it makes one, with a hash to keep names apart.
func safeArgumentName(name string) string {
	safe := oddInArgument.ReplaceAllString(name, "_")
	if safe == name && name != "" && len(name) <= maxArgumentName {
		return name
	}
	return fmt.Sprintf("%.55s_%.2x", safe, sha256.Sum256([]byte(name)))
}

type schemaRepairer struct{ root schemaNode }

// collectProperties collects the properties of a repaired schema and of its alternatives,
// which providers refuse at the top. required is nil within an alternative.
func (m schemaRepairer) collectProperties(s, properties schemaNode, required map[string]bool, depth int) {
	own, _ := s["properties"].(schemaNode)
	for name, property := range own {
		earlier, known := properties[name]
		switch {
		case !known:
			properties[name] = property
		case required == nil && fmt.Sprint(earlier) != fmt.Sprint(property):
			properties[name] = schemaNode{"anyOf": []any{earlier, property}}
		}
	}
	if names, ok := s["required"].([]string); ok && required != nil {
		for _, name := range names {
			required[name] = true
		}
	}
	if target := m.definition(s["$ref"]); target != nil && depth < maxRefDepth {
		m.collectProperties(m.repair(target, 0), properties, required, depth+1)
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		if key != "allOf" {
			required = nil
		}
		parts, _ := s[key].([]any)
		for _, part := range parts {
			m.collectProperties(part.(schemaNode), properties, required, depth+1)
		}
	}
}

// definition returns what a reference names, if that is one of the schema's own definitions.
func (m schemaRepairer) definition(ref any) schemaNode {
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

// repair keeps the keywords that help a model, where their values are well formed.
func (m schemaRepairer) repair(schema any, depth int) schemaNode {
	in, _ := schema.(schemaNode)
	out := schemaNode{}
	if depth > maxSchemaDepth {
		return out
	}
	for key, value := range in {
		if kept := m.keyword(key, value, depth+1); kept != nil {
			out[key] = kept
		}
	}
	if ref, ok := in["$ref"].(string); ok && out["$ref"] == nil {
		m.copyReferredType(ref, out)
	}
	kinds, _ := out["type"].([]string)
	isArray := out["type"] == "array" || slices.Contains(kinds, "array")
	if isArray && out["items"] == nil {
		out["items"] = schemaNode{}
	}
	return out
}

// copyReferredType gives out the types of the property that ref points to, if out has none.
// Some generators write such a reference for a type that is repeated.
func (m schemaRepairer) copyReferredType(ref string, out schemaNode) {
	visited := map[string]bool{}
	if kinds := schemaTypes(m.typesOf(schemaNode{"$ref": ref}, visited)); kinds != nil && out["type"] == nil {
		out["type"] = kinds
	}
}

// typesOf lists the types that a schema names, itself or through references and alternatives.
// One that names none gives "any", which is no type.
func (m schemaRepairer) typesOf(schema any, visited map[string]bool) (kinds []any) {
	s, _ := schema.(schemaNode)
	switch kind := s["type"].(type) {
	case string:
		return []any{kind}
	case []any:
		return kind
	}
	if ref, ok := s["$ref"].(string); ok {
		if visited[ref] {
			return nil
		}
		visited[ref] = true
		return m.typesOf(m.resolve(ref), visited)
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		parts, _ := s[key].([]any)
		for _, part := range parts {
			kinds = append(kinds, m.typesOf(part, visited)...)
		}
	}
	if kinds == nil {
		return []any{"any"}
	}
	return kinds
}

// resolve returns the part of the schema that a JSON pointer names, or nil.
func (m schemaRepairer) resolve(ref string) any {
	pointer, _ := url.PathUnescape(ref) // a malformed one names nothing
	steps := strings.Split(pointer, "/")
	if steps[0] != "#" {
		return nil
	}
	var target any = m.root
	for _, step := range steps[1:] {
		list, _ := target.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			target = list[i]
			continue
		}
		object, _ := target.(schemaNode)
		target = object[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
	}
	return target
}

// keyword returns the value to keep for a keyword, or nil.
func (m schemaRepairer) keyword(key string, value any, depth int) any {
	switch key {
	case "type":
		return schemaTypes(value)
	case "required":
		if names := stringsOf(value); len(names) > 0 {
			return names
		}
	case "anyOf", "oneOf", "allOf":
		if parts := m.repairList(value, depth); parts != nil {
			return parts
		}
	case "items":
		if parts := m.repairList(value, depth); parts != nil { // an older draft's tuple
			return schemaNode{"anyOf": parts}
		}
		if inner, ok := value.(schemaNode); ok {
			return m.repair(inner, depth)
		}
	case "additionalProperties":
		if inner, ok := value.(schemaNode); ok {
			return m.repair(inner, depth)
		}
		if allowed, _ := value.(bool); allowed {
			return true
		}
	case "properties", "$defs", "definitions":
		if schemas, ok := value.(schemaNode); ok {
			repaired := schemaNode{}
			for name, inner := range schemas {
				repaired[name] = m.repair(inner, depth)
			}
			return repaired
		}
	default:
		if m.keepsAsItIs(key, value) {
			return value
		}
	}
	return nil
}

// keepsAsItIs reports whether a keyword that holds no schema is useful, and has a well-formed value.
func (m schemaRepairer) keepsAsItIs(key string, value any) bool {
	switch key {
	case "default", "const":
		return true
	case "$ref":
		return m.definition(value) != nil
	case "description", "format":
		_, ok := value.(string)
		return ok
	case "pattern":
		pattern, ok := value.(string)
		return ok && portablePattern(pattern)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		number, _ := value.(json.Number)
		_, err := number.Float64()
		return err == nil
	case "minLength", "maxLength", "minItems", "maxItems":
		number, _ := value.(json.Number)
		_, err := strconv.ParseUint(number.String(), 10, 31)
		return err == nil
	case "uniqueItems":
		_, ok := value.(bool)
		return ok
	case "enum":
		list, _ := value.([]any)
		return len(list) > 0
	}
	return false
}

// repairList repairs each schema of a list. It returns nil if value is not a list, or is empty.
func (m schemaRepairer) repairList(value any, depth int) []any {
	list, _ := value.([]any)
	var parts []any
	for _, part := range list {
		parts = append(parts, m.repair(part, depth))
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

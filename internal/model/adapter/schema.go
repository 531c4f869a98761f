package adapter

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// basicSchema has the keywords that Gemini accepts.
type basicSchema struct {
	Type        string            `json:"type,omitempty"`
	AnyOf       []json.RawMessage `json:"anyOf,omitempty"`
	Enum        []json.RawMessage `json:"enum,omitempty"`
	Description string            `json:"description,omitempty"`
	Minimum     json.RawMessage   `json:"minimum,omitempty"`
	Maximum     json.RawMessage   `json:"maximum,omitempty"`
	MinItems    json.RawMessage   `json:"minItems,omitempty"`
	MaxItems    json.RawMessage   `json:"maxItems,omitempty"`
	MinLength   json.RawMessage   `json:"minLength,omitempty"`
	MaxLength   json.RawMessage   `json:"maxLength,omitempty"`
	Pattern     json.RawMessage   `json:"pattern,omitempty"`
	Items       json.RawMessage   `json:"items,omitempty"`
	Properties  json.RawMessage   `json:"properties,omitempty"`
	Required    []string          `json:"required,omitempty"`
}

// fullSchema adds the keywords that can be put in other words.
type fullSchema struct {
	basicSchema
	Types json.RawMessage   `json:"type"` // one, or a list
	OneOf []json.RawMessage `json:"oneOf"`
	Const json.RawMessage   `json:"const"`
}

// plainSchema rewrites a schema in the keywords that Gemini accepts. What they
// cannot say is left out: a tool checks its own arguments.
func plainSchema(schema json.RawMessage) json.RawMessage {
	const maxRefs = 64 // references that refer to each other would otherwise grow exponentially
	s := simplifier{root: gjson.ParseBytes(schema), refs: maxRefs}
	return s.simplify(schema)
}

type simplifier struct {
	root gjson.Result
	// refs is how many more references may be written out, and open holds those being written.
	refs int
	open []string
}

// simplify ignores a keyword of the wrong type, and a schema that is not an object.
func (s *simplifier) simplify(schema json.RawMessage) json.RawMessage {
	var in fullSchema
	if ref := gjson.GetBytes(schema, "$ref").Str; ref != "" && s.refs > 0 && !slices.Contains(s.open, ref) {
		s.refs--
		s.open = append(s.open, ref)
		defer func() { s.open = s.open[:len(s.open)-1] }()
		_ = json.Unmarshal(s.resolve(ref), &in)
	}
	_ = json.Unmarshal(schema, &in) // its own keywords win over those that it refers to

	out := in.basicSchema
	out.AnyOf = s.choices(in)
	types := in.types()
	switch {
	case len(types) == 1:
		out.Type = types[0]
	case len(out.AnyOf) == 0:
		for _, t := range types {
			one := basicSchema{Type: t, Items: in.Items, Properties: in.Properties}
			out.AnyOf = append(out.AnyOf, s.simplify(encode(one)))
		}
	}
	out.Items = nil
	if out.Type == "array" {
		out.Items = s.simplify(in.Items)
		if string(out.Items) == "{}" {
			out.Items = json.RawMessage(`{"type":"string"}`) // an array must say what it holds
		}
	}
	out.Properties = nil
	if in.Properties != nil && (len(types) == 0 || out.Type == "object") {
		out.Properties = s.properties(in)
	}
	defined := gjson.ParseBytes(out.Properties).Map()
	out.Required = slices.DeleteFunc(in.Required, func(name string) bool { return !defined[name].Exists() })
	if in.Const != nil {
		out.Enum = []json.RawMessage{in.Const}
	}
	out.keepStringValues()
	return encode(out)
}

// resolve returns the schema that a reference within the document names, or nothing.
func (s *simplifier) resolve(ref string) json.RawMessage {
	path := strings.Split(ref, "/")
	if path[0] != "#" {
		return nil
	}
	schema := s.root
	for _, name := range path[1:] {
		schema = schema.Map()[name]
	}
	return json.RawMessage(schema.Raw)
}

// types leaves out null: a model can omit an optional argument instead.
func (in fullSchema) types() (types []string) {
	for _, t := range gjson.ParseBytes(in.Types).Array() {
		if t.Str != "null" && t.Str != "" {
			types = append(types, t.Str)
		}
	}
	return types
}

func (s *simplifier) choices(in fullSchema) (kept []json.RawMessage) {
	all := in.AnyOf
	if all == nil {
		all = in.OneOf
	}
	for _, choice := range all {
		if plain := s.simplify(choice); string(plain) != "{}" {
			kept = append(kept, plain)
		}
	}
	return kept
}

// properties keeps their order, because models write arguments in it.
func (s *simplifier) properties(in fullSchema) json.RawMessage {
	var members []string
	for name, schema := range gjson.ParseBytes(in.Properties).ForEach {
		if name.Type == gjson.String { // else the properties are not an object
			members = append(members, name.Raw+":"+string(s.simplify(json.RawMessage(schema.Raw))))
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// keepStringValues moves the allowed values to the description unless they are strings, which is all that an enum may hold.
func (b *basicSchema) keepStringValues() {
	b.Enum = slices.DeleteFunc(b.Enum, func(v json.RawMessage) bool { return string(v) == "null" })
	if slices.ContainsFunc(b.Enum, func(v json.RawMessage) bool { return v[0] != '"' }) {
		b.Description = strings.TrimSpace(b.Description + " One of " + string(encode(b.Enum)) + ".")
		b.Enum = nil
	}
	if len(b.Enum) > 0 && b.Type == "" && len(b.AnyOf) == 0 {
		b.Type = "string"
	}
}

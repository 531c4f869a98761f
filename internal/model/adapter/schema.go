package adapter

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// schemaObject is a JSON object that keeps its order, because models write arguments in the order of the properties.
type schemaObject []schemaMember

type schemaMember struct {
	name  string
	value json.RawMessage
}

// readSchemaObject returns nothing for a value that is not an object.
func readSchemaObject(data json.RawMessage) schemaObject {
	var o schemaObject
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			break
		}
		var m schemaMember
		m.name, _ = key.(string) // an object's keys are strings
		if err := dec.Decode(&m.value); err != nil {
			break
		}
		o = append(o, m)
	}
	return o
}

func (o schemaObject) get(name string) json.RawMessage {
	for _, m := range o {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o *schemaObject) add(name string, value any) {
	data, _ := json.Marshal(value) // only strings and JSON that has been parsed come here
	*o = append(*o, schemaMember{name: name, value: data})
}

func (o schemaObject) encode() json.RawMessage {
	members := make([]string, len(o))
	for i, m := range o {
		name, _ := json.Marshal(m.name) // a string always marshals
		members[i] = string(name) + ":" + string(m.value)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// plainSchema rewrites a schema in the keywords that Gemini accepts. What they
// cannot say is left out: a tool checks its own arguments.
func plainSchema(schema json.RawMessage) json.RawMessage {
	const maxRefs = 64 // references that refer to each other would otherwise grow exponentially
	s := simplifier{root: schema, refs: maxRefs}
	return s.simplify(schema)
}

type simplifier struct {
	root json.RawMessage
	// refs is how many more references may be written out, and open holds those being written.
	refs int
	open []string
}

func (s *simplifier) simplify(schema json.RawMessage) json.RawMessage {
	in := readSchemaObject(schema)
	var ref string
	if json.Unmarshal(in.get("$ref"), &ref) == nil && s.refs > 0 && !slices.Contains(s.open, ref) {
		s.refs--
		s.open = append(s.open, ref)
		defer func() { s.open = s.open[:len(s.open)-1] }()
		in = append(in, s.resolve(ref)...)
	}
	var out schemaObject
	types := schemaTypes(in)
	choices := s.choices(in)
	switch {
	case len(types) == 1:
		out.add("type", types[0])
	case len(choices) == 0:
		for _, t := range types {
			choices = append(choices, s.simplify(in.withOnlyType(t).encode()))
		}
	}
	if len(choices) > 0 {
		out.add("anyOf", choices)
	}
	out.addValues(in)
	for _, name := range []string{"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern"} {
		if value := in.get(name); value != nil {
			out.add(name, value)
		}
	}
	switch {
	case slices.Equal(types, []string{"array"}):
		items := s.simplify(in.get("items"))
		if string(items) == "{}" {
			items = json.RawMessage(`{"type":"string"}`) // an array must say what it holds
		}
		out.add("items", items)
	case in.get("properties") != nil && (len(types) == 0 || slices.Equal(types, []string{"object"})):
		s.addProperties(&out, in)
	}
	return out.encode()
}

// withOnlyType returns a schema of the one type t, with o's items and properties.
func (o schemaObject) withOnlyType(t string) schemaObject {
	var one schemaObject
	one.add("type", t)
	for _, name := range []string{"items", "properties"} {
		if value := o.get(name); value != nil {
			one = append(one, schemaMember{name: name, value: value})
		}
	}
	return one
}

// resolve returns the schema that a reference within the document names, or nothing.
func (s *simplifier) resolve(ref string) schemaObject {
	path := strings.Split(ref, "/")
	if path[0] != "#" {
		return nil
	}
	o := readSchemaObject(s.root)
	for _, name := range path[1:] {
		o = readSchemaObject(o.get(name))
	}
	return o
}

// schemaTypes leaves out null: a model can omit an optional argument instead.
func schemaTypes(in schemaObject) []string {
	var types []string
	var one string
	if json.Unmarshal(in.get("type"), &one) == nil {
		types = []string{one}
	} else {
		_ = json.Unmarshal(in.get("type"), &types) // a schema need not have a type
	}
	return slices.DeleteFunc(types, func(t string) bool { return t == "null" || t == "" })
}

func (s *simplifier) choices(in schemaObject) []json.RawMessage {
	var all, kept []json.RawMessage
	if json.Unmarshal(in.get("anyOf"), &all) != nil {
		_ = json.Unmarshal(in.get("oneOf"), &all) // most schemas have neither
	}
	for _, choice := range all {
		if plain := s.simplify(choice); string(plain) != "{}" {
			kept = append(kept, plain)
		}
	}
	return kept
}

// addValues adds in's description and allowed values. An enum may hold only strings, so other values are described.
func (o *schemaObject) addValues(in schemaObject) {
	var description string
	var values []json.RawMessage
	_ = json.Unmarshal(in.get("description"), &description) // both are optional
	_ = json.Unmarshal(in.get("enum"), &values)
	if value := in.get("const"); value != nil {
		values = []json.RawMessage{value}
	}
	values = slices.DeleteFunc(values, func(v json.RawMessage) bool { return string(v) == "null" })
	if slices.ContainsFunc(values, func(v json.RawMessage) bool { return v[0] != '"' }) {
		list, _ := json.Marshal(values) // they have been parsed
		description = strings.TrimSpace(description + " One of " + string(list) + ".")
		values = nil
	}
	if len(values) > 0 {
		if len(*o) == 0 {
			o.add("type", "string")
		}
		o.add("enum", values)
	}
	if description != "" {
		o.add("description", description)
	}
}

func (s *simplifier) addProperties(out *schemaObject, in schemaObject) {
	properties := readSchemaObject(in.get("properties"))
	for i, p := range properties {
		properties[i].value = s.simplify(p.value)
	}
	out.add("properties", properties.encode())
	var required []string
	_ = json.Unmarshal(in.get("required"), &required) // it is optional
	required = slices.DeleteFunc(required, func(name string) bool { return properties.get(name) == nil })
	if len(required) > 0 {
		out.add("required", required)
	}
}

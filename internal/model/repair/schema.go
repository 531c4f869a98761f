package repair

import (
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// A shape is what a JSON Schema allows, with its references followed and its alternatives taken together.
type shape struct {
	// types is empty if any type will do.
	types []string
	// names are those of an object's properties, in order.
	names []string
	// properties has the schemas of each, and items and others those of an array's items and of other members.
	properties    map[string][]*value
	items, others []*value
}

func (s shape) wants(kind string) bool { return slices.Contains(s.types, kind) }

// member returns the schemas for the member of an object with that name.
func (s shape) member(name string) []*value {
	if schemas, ok := s.properties[name]; ok {
		return schemas
	}
	return s.others
}

// parseSchema returns nil for a schema that cannot be read.
func parseSchema(schema []byte) *value {
	s := scanner{rest: string(schema)}
	root, err := s.value(0)
	if err != nil {
		return nil
	}
	return root
}

// shapeOf returns the shape of a value that may fit any of the schemas, which are parts of root.
func shapeOf(root *value, schemas ...*value) shape {
	s := shape{properties: map[string][]*value{}}
	anyType := false
	seen := map[*value]bool{}
	queue := slices.Clone(schemas)
	for i := 0; i < len(queue); i++ {
		schema := queue[i]
		if seen[schema] {
			continue
		}
		seen[schema] = true
		parts := partsOf(root, schema)
		queue = append(queue, parts...)
		types := typesOf(schema)
		anyType = anyType || len(types)+len(parts) == 0
		s.types = append(s.types, types...)
		s.addMembers(schema)
	}
	if anyType {
		s.types = nil
	}
	return s
}

func (s *shape) addMembers(schema *value) {
	if items := schema.get("items"); items.is("object") {
		s.items = append(s.items, items)
	}
	if others := schema.get("additionalProperties"); others.is("object") {
		s.others = append(s.others, others)
	}
	properties := schema.get("properties")
	if !properties.is("object") {
		return
	}
	for i, name := range properties.keys {
		if s.properties[name] == nil {
			s.names = append(s.names, name)
		}
		s.properties[name] = append(s.properties[name], properties.items[i])
	}
}

// partsOf returns the schemas that schema refers to, or is combined from.
func partsOf(root, schema *value) (parts []*value) {
	if ref := schema.get("$ref"); ref.is("string") {
		parts = append(parts, follow(root, ref.text))
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		if list := schema.get(key); list.is("array") {
			parts = append(parts, list.items...)
		}
	}
	return parts
}

// follow returns the part of root that a reference such as #/$defs/Item names, or nil.
func follow(root *value, ref string) *value {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, step := range steps[1:] {
		root = root.get(unescape.Replace(step))
	}
	return root
}

func typesOf(schema *value) (types []string) {
	given := schema.get("type")
	switch {
	case given.is("string"):
		return []string{given.text}
	case given.is("array"):
		for _, item := range given.items {
			types = append(types, item.text)
		}
	case schema.get("properties") != nil:
		return []string{"object"}
	}
	return types
}

// argumentsOf returns the names of a tool's arguments.
func argumentsOf(tool workers.ToolSpec) []string {
	root := parseSchema(tool.Schema)
	return shapeOf(root, root).names
}

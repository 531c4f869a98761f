package workers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// NewTool makes a [Tool] of a typed function. spec.Schema is derived from the struct In:
// a field's json tag names the argument, omitempty makes it optional, and a jsonschema
// tag describes it; the tag "-" accepts an argument without showing it to the model. Arguments that do not
// fit In, or that it lacks, are answered without calling run. NewTool panics if In has no JSON Schema.
func NewTool[In any](spec ToolSpec, run func(ctx context.Context, in In) (Result, error)) Tool {
	args := NewArgs[In]()
	spec.Schema = args.Schema()
	return &typedTool[In]{spec: spec, args: args, run: run}
}

type typedTool[In any] struct {
	spec ToolSpec
	args *Args[In]
	run  func(context.Context, In) (Result, error)
}

func (t *typedTool[In]) Spec() ToolSpec { return t.spec }

func (t *typedTool[In]) Run(ctx context.Context, call Call) (Result, error) {
	in, fault := t.args.Decode(call)
	if fault != nil {
		return *fault, nil
	}
	return t.run(ctx, in)
}

// Args ties a tool's schema to the struct that its arguments decode into, for tools
// that need more than [NewTool] offers. It is safe for concurrent use.
type Args[In any] struct {
	// schema is what the model is shown, and accepted also has the arguments that it is not.
	schema, accepted *jsonschema.Schema
	raw              json.RawMessage
}

// unlisted is the description of an argument that the model is not shown.
const unlisted = "-"

// harmlessNotes are arguments in which models explain a call. They ask for nothing.
var harmlessNotes = []string{"description", "explanation", "justification", "reason", "reasoning", "thought", "comment", "title", "summary", "activeform", "priority"}

// NewArgs derives the schema of In, as [NewTool] does.
func NewArgs[In any]() *Args[In] {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Sprintf("workers: tool arguments: %v", err))
	}
	simplify(schema)
	accepted := schema.CloneSchemas()
	maps.DeleteFunc(schema.Properties, func(_ string, p *jsonschema.Schema) bool { return p.Description == unlisted })
	schema.PropertyOrder = slices.DeleteFunc(slices.Clone(schema.PropertyOrder), func(name string) bool { return schema.Properties[name] == nil })
	raw, err := json.Marshal(schema)
	if err != nil {
		panic(fmt.Sprintf("workers: tool arguments: %v", err))
	}
	return &Args[In]{schema: schema, accepted: accepted, raw: raw}
}

// simplify drops nullable unions and closed objects, which cost tokens and
// which some providers refuse.
func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" })
	if len(types) == 1 {
		s.Type = types[0]
		s.Types = nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	simplify(s.Items)
	for _, p := range s.Properties {
		simplify(p)
	}
}

// Schema returns the JSON Schema of In. The caller must not change it.
func (a *Args[In]) Schema() json.RawMessage { return a.raw }

// Decode returns the call's arguments, and if they are wrong, the result that tells the model so.
func (a *Args[In]) Decode(call Call) (In, *Result) {
	var in In
	fault := func(problem string) *Result {
		return new(Faultf("arguments", "%s. The arguments of %s are: %s.", problem, call.Name, signature(a.schema)))
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(call.Args, &given) != nil {
		return in, fault("the arguments must be one JSON object")
	}
	for _, name := range a.schema.Required {
		if v, ok := given[name]; !ok || string(v) == "null" {
			return in, fault(name + " is missing")
		}
	}
	if err := json.Unmarshal(call.Args, &in); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return in, fault(fmt.Sprintf("%s must be %s, not %s", mismatch.Field, jsonKind(mismatch.Type), mismatch.Value))
		}
		return in, fault(err.Error())
	}
	var plain any
	_ = json.Unmarshal(call.Args, &plain) // it has just been decoded
	if unknown := unknownArguments(a.accepted, plain, ""); len(unknown) > 0 {
		slices.Sort(unknown)
		return in, fault("not run, because there is no argument " + strings.Join(slices.Compact(unknown), " or "))
	}
	return in, nil
}

// unknownArguments returns the paths of the members of value that ask for something which schema lacks.
func unknownArguments(schema *jsonschema.Schema, value any, prefix string) (unknown []string) {
	if items, ok := value.([]any); ok && schema.Items != nil {
		for _, item := range items {
			unknown = append(unknown, unknownArguments(schema.Items, item, prefix)...)
		}
	}
	if schema.Type != "object" || schema.AdditionalProperties != nil {
		return unknown
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		known := slices.IndexFunc(schema.PropertyOrder, func(p string) bool { return strings.EqualFold(p, name) }) // as encoding/json matches
		switch {
		case known >= 0:
			unknown = append(unknown, unknownArguments(schema.Properties[schema.PropertyOrder[known]], member, prefix+name+".")...)
		case member != nil && member != "" && !slices.Contains(harmlessNotes, strings.ToLower(name)):
			unknown = append(unknown, prefix+name)
		}
	}
	return unknown
}

func signature(schema *jsonschema.Schema) string {
	names := slices.Clone(schema.PropertyOrder)
	for i, name := range names {
		if items := schema.Properties[name].Items; items != nil && len(items.PropertyOrder) > 0 {
			names[i] += " [{" + signature(items) + "}]"
		}
		if !slices.Contains(schema.Required, name) {
			names[i] += " (optional)"
		}
	}
	return strings.Join(names, ", ")
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

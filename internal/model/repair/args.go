package repair

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
)

// argsKeys are the keys under which models put a call's arguments.
var argsKeys = []string{"arguments", "parameters", "args", "params", "input", "tool_input"}

// mendArgs returns raw as a JSON object that fits schema as nearly as form allows.
// Arguments that need nothing keep their bytes, so the server's cache of the reply still holds.
func mendArgs(raw, schema json.RawMessage) (json.RawMessage, error) {
	text := strings.ToValidUTF8(string(raw), "\uFFFD")
	if strings.HasPrefix(strings.TrimLeft(text, space), patchBegin) { // a model that knows the tool as one of free text
		return patchArgs(text), nil
	}
	args, err := parseArgs(text)
	if err != nil {
		return nil, err
	}
	f := fitter{root: parseSchema(schema)}
	for range 2 { // the whole object, encoded as a string once or twice
		if args.is("string") {
			f.changed = true
			args, err = parseArgs(args.text)
			if err != nil {
				return nil, err
			}
		}
	}
	if !args.is("object") {
		return nil, errNotObject
	}
	want := shapeOf(f.root, f.root)
	args = f.unwrap(args, want)
	args = f.fit(args, want)
	original := scanner{rest: text}
	if !f.changed && json.Valid(raw) && original.sees("{") {
		return json.RawMessage(text), nil
	}
	return args.encode(nil), nil
}

// parseArgs reads text that should be one value. Nothing at all is an empty object.
func parseArgs(text string) (*value, error) {
	s := scanner{rest: unfence(text)}
	if s.rest == "" || s.rest == "null" {
		return &value{kind: "object"}, nil
	}
	if strings.HasPrefix(s.rest, "{}{") { // some servers open every call with empty arguments
		s.accept("{}")
	}
	v, err := s.value(0)
	if err != nil {
		return nil, err
	}
	s.rest = strings.TrimLeft(s.rest, "}],"+space)
	switch {
	case s.sees("{"):
		return nil, errJoined
	case !s.atEnd():
		return nil, s.expected("nothing more")
	}
	return v, nil
}

// unfence trims text and, if all of it is one Markdown code block, returns what is inside.
func unfence(text string) string {
	text = strings.Trim(text, space)
	inside, opened := strings.CutPrefix(text, "```")
	inside, closed := strings.CutSuffix(inside, "```")
	if !opened || !closed {
		return text
	}
	s := scanner{rest: inside}
	s.word() // the language
	return strings.Trim(s.rest, space)
}

// fitter changes values to suit the parts of the schema root. What it cannot fit it leaves for the tool to refuse.
type fitter struct {
	root    *value
	changed bool
}

// unwrap takes the arguments out of {"arguments": …}.
func (f *fitter) unwrap(args *value, want shape) *value {
	inner := args.get(argsKeys...)
	if len(args.keys) != 1 || !inner.is("object") {
		return args
	}
	if len(want.names) == 0 || want.member(args.keys[0]) != nil { // the tool may want just that key
		return args
	}
	f.changed = true
	return inner
}

func (f *fitter) fit(v *value, want shape) *value {
	if converted := convert(v, want); converted != nil {
		v = converted
		f.changed = true
	}
	switch {
	case v.is("array") && want.items != nil:
		itemShape := shapeOf(f.root, want.items...)
		for i, item := range v.items {
			v.items[i] = f.fit(item, itemShape)
		}
	case v.is("object"):
		f.rename(v, want)
		for i, key := range v.keys {
			if key == "command" && v.items[i].is("array") && slices.Equal(shapeOf(f.root, want.member(key)...).types, []string{"string"}) {
				v.items[i] = commandLine(v.items[i])
				f.changed = true
			}
			v.items[i] = f.fit(v.items[i], shapeOf(f.root, want.member(key)...))
		}
	}
	return v
}

// rename gives a member that the schema does not know the name of a missing property, if it is an alias of that.
func (f *fitter) rename(v *value, want shape) {
	for _, name := range want.names {
		if v.get(name) != nil {
			continue
		}
		i := slices.IndexFunc(v.keys, func(key string) bool { return want.member(key) == nil && means(key, name) })
		if i >= 0 {
			v.keys[i] = name
			f.changed = true
		}
	}
}

// commandLine returns a program and its arguments as one line for a shell. Anything else it returns as it is.
func commandLine(list *value) *value {
	var words []string
	for _, item := range list.items {
		if !item.is("string") {
			return list
		}
		words = append(words, item.text)
	}
	switch {
	case len(words) == 1:
		return stringValue(words[0])
	case len(words) == 2 && words[0] == patchTool:
		return stringValue(patchTool + " <<'END_OF_PATCH'\n" + strings.TrimSpace(words[1]) + "\nEND_OF_PATCH")
	case len(words) == 3 && slices.Contains([]string{"bash", "sh"}, path.Base(words[0])) && (words[1] == "-c" || words[1] == "-lc"):
		return stringValue(words[2])
	}
	for i, word := range words {
		words[i] = shellword.Quote(word)
	}
	return stringValue(strings.Join(words, " "))
}

// convert returns v as a type that is wanted, or nil if it already is one or cannot be.
func convert(v *value, want shape) *value {
	switch {
	case v.is("null"), want.wants(v.kind):
		return nil
	case v.is("number") && want.wants("integer"):
		if whole, fraction, ok := strings.Cut(v.text, "."); ok && strings.Trim(fraction, "0") == "" {
			return &value{kind: "number", text: whole}
		}
		return nil
	case (v.is("number") || v.is("boolean")) && want.wants("string"):
		return stringValue(v.text)
	case v.is("string"):
		return decode(v, want)
	case want.wants("array"):
		return &value{kind: "array", items: []*value{v}}
	}
	return nil
}

// decode reads a string where another type is wanted.
func decode(v *value, want shape) *value {
	s := scanner{rest: v.text}
	if s.atEnd() && want.wants("array") {
		return &value{kind: "array"}
	}
	structured := s.sees("[", "{")
	inner, err := s.value(0)
	whole := err == nil && s.atEnd()
	switch {
	case whole && want.wants(inner.kind):
		return inner
	case whole && inner.is("number") && want.wants("integer"):
		return cmp.Or(convert(inner, want), inner)
	case whole && structured:
		return convert(inner, want)
	case !structured && want.wants("array"):
		return &value{kind: "array", items: []*value{v}}
	}
	return nil
}

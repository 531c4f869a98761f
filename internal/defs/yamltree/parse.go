// Package yamltree reads YAML into a small tree that remembers where each value stood and how
// it was spelled, and lays such trees over Go structs with errors that a user can act on.
package yamltree

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The limits are far above any file written by hand, and low enough to refuse in milliseconds.
const (
	// maxDepth bounds the nesting of lists and maps.
	maxDepth = 32
	// maxValues bounds a document's values, counting each use of an alias in full.
	maxValues = 50_000
)

// Kind is the shape of a [Node].
type Kind int

// The shapes of a [Node].
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value. Nodes may be shared through aliases, so they are never changed.
type Node struct {
	Kind Kind
	Line int
	// Text is a Scalar as it was spelled: 007 stays "007".
	Text string
	// Items are a List's values.
	Items []*Node
	// Fields are a Map's entries, in the file's order.
	Fields []Field

	// size and depth are what the node counts against maxValues and maxDepth.
	size, depth int
	// quoted marks text that is never a number or a boolean.
	quoted bool
}

// Get returns the value of a Map's key, or nil if it is absent or null. n may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, f := range n.Fields {
		if f.Key == key && f.Value.Kind != Null {
			return f.Value
		}
	}
	return nil
}

// Entries returns the fields of the Map at key, or none.
func (n *Node) Entries(key string) []Field {
	if value := n.Get(key); value != nil {
		return value.Fields
	}
	return nil
}

// Without returns n without the value that a path of keys leads to.
func (n *Node) Without(path ...string) *Node {
	pruned := *n
	pruned.Fields = nil
	for _, f := range n.Fields {
		if f.Key == path[0] {
			if len(path) == 1 {
				continue
			}
			f.Value = f.Value.Without(path[1:]...)
		}
		pruned.Fields = append(pruned.Fields, f)
	}
	return &pruned
}

// Field is one entry of a Map.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Error is a fault at one line of a file.
type Error struct {
	File    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Parse reads one document of clean UTF-8 text. file names it in errors, which are of type [*Error].
// It refuses a document that is nested more than 32 deep, or holds more than 50,000 values.
func Parse(file, source string) (node *Node, err error) {
	b := builder{file: file, anchors: map[string]*Node{}}
	defer func() {
		// The YAML library panics on some malformed input.
		if v := recover(); v != nil {
			node = nil
			err = b.errorf(1, "this is not valid YAML")
		}
	}()
	tokens := rejoinListItems(lexer.Tokenize(source))
	if err := b.checkTokens(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, b.syntaxError(err, source)
	}
	node = &Node{Line: 1}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if node.Kind != Null {
			return nil, b.errorf(doc.Body.GetToken().Position.Line, "a second YAML document starts here; remove the --- line above it")
		}
		if node, err = b.build(doc.Body); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// rejoinListItems mends a list item such as 127.0.0.1:8080 or qwen3:8b, which the library cuts at its colon if the list is inside braces.
func rejoinListItems(tokens token.Tokens) (joined token.Tokens) {
	var open []token.Type
	plain := func(t *token.Token) bool { return t.Indicator == token.NotIndicator }
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(len(open)-1, 0)]
		}
		inList := len(open) > 0 && open[len(open)-1] == token.SequenceStartType
		if inList && i+2 < len(tokens) && plain(t) && tokens[i+1].Type == token.MappingValueType {
			if rest := tokens[i+2]; plain(rest) && strings.HasPrefix(rest.Origin, rest.Value) {
				t = token.String(t.Value+":"+rest.Value, t.Origin+":"+rest.Origin, t.Position)
				i += 2
			}
		}
		joined.Add(t)
	}
	return joined
}

type builder struct {
	file    string
	anchors map[string]*Node
}

func (b *builder) errorf(line int, format string, args ...any) error {
	return &Error{File: b.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

// checkLimits refuses a value on that line whose depth or count of values is too great.
func (b *builder) checkLimits(line, depth, values int) error {
	switch {
	case values > maxValues:
		return b.errorf(line, "the file holds more than %d values, counting aliases in full; split it", maxValues)
	case depth > maxDepth:
		return b.errorf(line, "values are nested more than %d deep; flatten them", maxDepth)
	}
	return nil
}

// checkTokens refuses oversized input before the parser, whose cost grows faster than its input.
func (b *builder) checkTokens(tokens token.Tokens) error {
	var brackets, dashes, values int
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.MappingValueType, token.CollectEntryType:
			values++
		case token.SequenceEntryType, token.MappingKeyType:
			values++
			if t.Prev == nil || t.Prev.Position.Line != t.Position.Line {
				dashes = 0
			}
			dashes++
		}
		if err := b.checkLimits(t.Position.Line, max(brackets, dashes), values); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) syntaxError(err error, source string) error {
	line := 1
	message := err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		message = syntax.GetMessage()
		if t := syntax.GetToken(); t != nil {
			line = t.Position.Line
		}
	}
	hint := "check the indentation, and put quotes around text that holds : # [ { * or @"
	lines := strings.Split(source, "\n")
	switch {
	case strings.Contains(message, "already defined"):
		hint = "keep one of the two"
	case strings.HasPrefix(strings.TrimSpace(source), "```"):
		message = "it starts with a Markdown fence"
		hint = "remove the ``` lines"
	case line <= len(lines) && line > 0 && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		message = "the line is indented with a tab"
		hint = "use spaces"
	}
	return b.errorf(line, "not valid YAML: %s; %s", message, hint)
}

func (b *builder) build(in ast.Node) (*Node, error) {
	if in == nil {
		return &Node{}, nil
	}
	n := &Node{Line: in.GetToken().Position.Line, size: 1}
	switch in := in.(type) {
	case *ast.NullNode:
	case *ast.TagNode:
		// YAML would drop the ! of a command such as "! grep TODO", which turns its meaning round.
		if !strings.HasPrefix(in.Start.Value, "!!") {
			return nil, b.errorf(n.Line, "put quotes around text that starts with !")
		}
		return b.build(in.Value)
	case *ast.MappingKeyNode:
		return b.build(in.Value)
	case *ast.AnchorNode:
		value, err := b.build(in.Value)
		b.anchors[in.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := in.Value.GetToken().Value
		if b.anchors[name] == nil {
			return nil, b.errorf(n.Line, "*%s names no anchor; put quotes around text that starts with *", name)
		}
		return b.anchors[name], nil
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range in.Values {
			child, err := b.child(n, item)
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, child)
		}
	case *ast.MappingValueNode:
		return n, b.fields(n, []*ast.MappingValueNode{in})
	case *ast.MappingNode:
		return n, b.fields(n, in.Values)
	case *ast.LiteralNode:
		n.Kind = Scalar
		n.Text = in.Value.Value
		n.quoted = true
	case *ast.StringNode:
		n.Kind = Scalar
		n.Text = in.Value
		n.quoted = true
	default:
		n.Kind = Scalar
		n.Text = in.GetToken().Value
	}
	return n, nil
}

// child builds a value of parent and charges it to the limits.
func (b *builder) child(parent *Node, in ast.Node) (*Node, error) {
	n, err := b.build(in)
	if err != nil {
		return nil, err
	}
	parent.size += n.size
	parent.depth = max(parent.depth, n.depth+1)
	return n, b.checkLimits(parent.Line, parent.depth, parent.size)
}

// fields makes n a Map of entries. Its own keys win over those that a merge key brings in.
func (b *builder) fields(n *Node, entries []*ast.MappingValueNode) error {
	n.Kind = Map
	var merged []*Node
	own := map[string]bool{}
	for _, entry := range entries {
		value, err := b.child(n, entry.Value)
		if err != nil {
			return err
		}
		if entry.Key.IsMergeKey() {
			merged = slices.Concat(merged, []*Node{value}, value.Items)
			continue
		}
		key, err := b.build(entry.Key)
		if err != nil {
			return err
		}
		own[key.Text] = true
		n.Fields = append(n.Fields, Field{Key: key.Text, Line: key.Line, Value: value})
	}
	for _, m := range merged {
		for _, f := range m.Fields {
			if !own[f.Key] {
				own[f.Key] = true
				n.Fields = append(n.Fields, f)
			}
		}
	}
	return nil
}

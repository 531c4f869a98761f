package agenttypes

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/defs/frontmatter"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
)

var (
	// settingKeys pairs the keys that hold one plain value with muster's names for them. Later ones win.
	settingKeys = []struct{ written, key string }{
		{"maxSteps", "max_turns"}, {"steps", "max_turns"}, {"maxTurns", "max_turns"}, {"max_turns", "max_turns"},
		{"reasoningEffort", "effort"}, {"effort", "effort"}, {"extends", "extends"}, {"timeout", "timeout"},
		{"temperature", "temperature"}, {"max_output_tokens", "max_output_tokens"}, {"skill_mode", "skill_mode"},
		{"writes", "writes"}, {"read_named", "read_named"}, {"request", "request"},
	}
	// yamlOnlyKeys choose further models. A name that muster does not know would stop the run, which no agent file may do.
	yamlOnlyKeys = []string{"fallback", "escalate"}
	// programKeys describe an outside agent, which needs the user's trust. Agent files load without that.
	programKeys = []string{"command", "hosts", "env", "sign_in", "silence"}
	// nestingKeys may hold a key named tools that is not the agent's.
	nestingKeys = []string{"mcpServers", "mcp-servers", "hooks", "handoffs", "metadata"}
	// unusedKeys mean something only to other tools.
	unusedKeys = []string{
		"isolation", "memory", "background", "color", "mode", "hidden", "target",
		"argument-hint", "user-invocable", "disable-model-invocation",
	}
	// agentKeys are the keys of all dialects.
	agentKeys = func() []string {
		keys := slices.Concat(toolKeys, nestingKeys, yamlOnlyKeys, programKeys, []string{
			"name", "description", "prompt", "prompt_file", "model", "skills", "delegates", "agents", "network", "disable",
			"permissionMode", "prompt_append", "scope",
		}, unusedKeys)
		for _, pair := range settingKeys {
			keys = append(keys, pair.written)
		}
		return keys
	}()
)

// agentFile is one Markdown file on its way to a [Type].
type agentFile struct {
	path string
	// stem is the file's name without .md and .agent.
	stem            string
	native, copilot bool

	doc  frontmatter.Doc
	name string
	t    Type
	// mistakes are those of the type's warnings that are about a misspelt key.
	mistakes []string
	// problem is set if the file gives no type.
	problem *Problem
}

func (f *agentFile) load() {
	source, err := textfile.Read(f.path)
	if err != nil {
		f.skip("%s", strings.Replace(err.Error(), f.path, "the file", 1))
		return
	}
	f.read(source)
}

func (f *agentFile) read(source string) {
	doc, err := frontmatter.Parse(source, agentKeys)
	if errors.Is(err, frontmatter.ErrNone) {
		f.problem = &Problem{Path: f.path, Message: "not an agent: it has no front matter"}
		return
	}
	if err != nil {
		f.skip("%v", err)
		return
	}
	f.doc = doc
	if disabled, _ := f.doc.Bool("disable"); disabled {
		f.skip("it says disable: true")
		return
	}
	f.t = Type{
		Lenient:  true,
		Source:   f.path,
		Origins:  map[string]string{"": f.place(1)},
		Warnings: slices.Clone(f.doc.Warnings),
	}
	f.chooseName()
	f.findMisspeltKeys()
	f.readSettings()
	f.readLists()
	f.readScope()
	f.readTexts(source)
	f.readTools(source)
}

// inherits reports whether the keys that the file leaves out come from another type.
func (f *agentFile) inherits() bool { return f.t.Extends != "" || isBuiltinName(f.name) }

func (f *agentFile) place(line int) string { return f.path + ":" + strconv.Itoa(max(line, 1)) }

// setOrigin records that muster's key was set by the file's key written.
func (f *agentFile) setOrigin(key, written string) { f.t.Origins[key] = f.place(f.doc.Line(written)) }

// readSettings holds each value to the rules of muster's own YAML, and ignores one that fails.
func (f *agentFile) readSettings() {
	for _, pair := range settingKeys {
		written, key := pair.written, pair.key
		node := f.doc.Node(written)
		if node == nil || node.Kind == yamltree.Null {
			continue
		}
		field := yamltree.Field{Key: key, Line: f.doc.Line(written), Value: node}
		setting := &yamltree.Node{Kind: yamltree.Map, Fields: []yamltree.Field{field}}
		err := yamltree.Decode(f.path, setting, new(Type))
		if fault, ok := errors.AsType[*yamltree.Error](err); ok {
			f.warn("line %d: ignored %s: %s", field.Line, written, fault.Message)
			continue
		}
		_ = yamltree.Decode(f.path, setting, &f.t) // it just passed, and it records the origin
	}
	// Opening the network needs the user's trust, which agent files load without.
	if open, ok := f.doc.Bool("network"); ok && !open {
		f.t.Network = new(false)
		f.setOrigin("network", "network")
	} else if f.doc.Has("network") {
		f.warn("line %d: ignored network; set it for this type in muster.yaml", f.doc.Line("network"))
	}
	for _, key := range slices.Concat(yamlOnlyKeys, programKeys) {
		if f.doc.Has(key) {
			f.warn("line %d: ignored %s; set it for this type in muster.yaml", f.doc.Line(key), key)
		}
	}
}

func (f *agentFile) readLists() {
	if models := f.list("model"); len(models) > 0 && !strings.EqualFold(models[0], "inherit") {
		f.t.Model = models[0]
		f.setOrigin("model", "model")
	}
	f.t.Skills = f.list("skills")
	if f.t.Skills != nil {
		f.setOrigin("skills", "skills")
	}
	f.t.Delegates = f.list("delegates")
	if f.t.Delegates != nil {
		f.setOrigin("delegates", "delegates")
	}
}

// list returns nil if key has no usable value, and an empty list for [].
func (f *agentFile) list(key string) []string {
	switch node := f.doc.Node(key); {
	case node == nil || node.Kind == yamltree.Null:
		return nil
	case node.Kind == yamltree.Map:
		f.warn("line %d: ignored %s; write a name or a list of names", f.doc.Line(key), key)
		return nil
	}
	return appendNew([]string{}, f.doc.List(key)...)
}

func (f *agentFile) readTexts(source string) {
	f.t.Description = f.doc.Text("description")
	if f.t.Description != "" {
		f.setOrigin("description", "description")
	} else if !f.inherits() {
		f.warn("it has no description, so the planner cannot tell when to use it")
	}
	f.t.PromptAppend = f.doc.Text("prompt_append")
	if f.t.PromptAppend != "" {
		f.setOrigin("prompt_append", "prompt_append")
	}
	prompt := f.doc.Text("prompt")
	if f.doc.Has("prompt_file") || strings.HasPrefix(prompt, "{file:") {
		f.warn("a Markdown agent cannot take its prompt from another file; put the text below the front matter")
		prompt = ""
	}
	switch body := strings.TrimSpace(f.doc.Body); {
	case body != "":
		f.t.Prompt = body
		f.t.Origins["prompt"] = f.place(1 + strings.Count(f.head(source), "\n"))
	case prompt != "":
		f.t.Prompt = prompt
		f.setOrigin("prompt", "prompt")
	case f.inherits():
	case f.t.Description == "":
		f.skip("it has neither a prompt nor a description; write the prompt below the front matter")
	default:
		f.t.Prompt = f.t.Description
		f.t.Origins["prompt"] = f.t.Origins["description"]
	}
}

// head returns all of source that stands above the body.
func (f *agentFile) head(source string) string { return source[:len(source)-len(f.doc.Body)] }

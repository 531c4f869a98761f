package agenttypes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
)

// permission is one of opencode's rules, of which the last that matches wins.
// A worker has nobody to ask, so only allow grants.
type permission struct {
	key     string
	tools   []string
	pattern string
	allow   bool
}

// readPermissions narrows the tools; a permission never adds one.
func (g *grant) readPermissions() {
	var rules []permission
	for _, key := range permissionKeys {
		if g.doc.Has(key) {
			rules = append(rules, g.permissions(key)...)
		}
	}
	if len(rules) == 0 {
		return
	}
	for _, tool := range (Type{Tools: g.tools}).ToolNames() {
		open, allowed, refused := foldPermissions(rules, tool)
		switch {
		case open && len(refused) == 0 && tool != "task":
		case tool == "bash":
			g.limitShell(open, allowed, refused)
		case tool == "task":
			g.limitDelegates(open, allowed, refused)
		default:
			if open || len(allowed) > 0 {
				g.warn("muster cannot limit %s by pattern, so it is not granted; to grant it, drop the patterns or set tools in muster.yaml", tool)
			}
			g.remove(tool)
		}
	}
}

// permissions flattens every form of the key: one effect, a map by tool, or a list of rules.
func (g *grant) permissions(key string) (rules []permission) {
	add := func(action, pattern string, effect *yamltree.Node) {
		word := strings.ToLower(effect.Text)
		if action == "" || !slices.Contains([]string{"allow", "ask", "deny"}, word) {
			g.unreadable(key)
		}
		rules = append(rules, permission{key: key, tools: g.permissionTools(action), pattern: pattern, allow: word == "allow"})
	}
	node := g.doc.Node(key)
	if g.doc.Broken(key) {
		g.unreadable(key)
		return nil
	}
	if node.Kind == yamltree.Scalar {
		add("*", "*", node)
	}
	for _, tool := range node.Fields {
		if tool.Value.Kind != yamltree.Map {
			add(tool.Key, "*", tool.Value)
		}
		for _, rule := range tool.Value.Fields {
			add(tool.Key, rule.Key, rule.Value)
		}
	}
	for _, item := range node.Items {
		values := map[string]*yamltree.Node{"action": {}, "resource": {}, "effect": {}}
		for _, field := range item.Fields {
			if values[field.Key] == nil || field.Value.Kind != yamltree.Scalar {
				g.unreadable(key)
			}
			values[field.Key] = field.Value
		}
		add(values["action"].Text, cmp.Or(values["resource"].Text, "*"), values["effect"])
	}
	return rules
}

func (g *grant) permissionTools(action string) []string {
	switch strings.ToLower(action) {
	case "*":
		return []string{"*"}
	case "edit":
		return []string{"write", "edit"}
	case "", "external_directory", "doom_loop":
		return nil
	}
	return g.names(opencodeName(action))
}

// foldPermissions returns whether tool is allowed where no pattern matches, the patterns that are
// allowed besides, and those that are refused in spite of either.
func foldPermissions(rules []permission, tool string) (open bool, allowed, refused []permission) {
	open = true
	for _, r := range rules {
		if !slices.ContainsFunc(r.tools, func(name string) bool { return sameTool(toolName(name), tool) }) {
			continue
		}
		everything := r.pattern == "*" || r.pattern == "**" || r.pattern == "**/*"
		namesOnlyPart := len(r.tools) == 1 && r.tools[0] != tool && !strings.HasSuffix(r.tools[0], "*")
		switch {
		case r.allow && namesOnlyPart:
			// Allowing one tool of a server, or one command, does not allow the rest.
		case everything && r.allow:
			open = true
			allowed = nil
		case everything:
			open = false
			allowed = nil
			refused = nil
		case r.allow:
			allowed = append(allowed, r)
		case open || len(allowed) > 0:
			refused = append(refused, r)
		}
	}
	return open, allowed, refused
}

func (g *grant) limitShell(open bool, allowed, refused []permission) {
	if !open {
		had := g.tools
		g.tools = slices.Clone(had)
		g.remove("bash")
		for _, r := range allowed {
			for _, rule := range toolname.Map("bash(" + r.pattern + ")") {
				wasGranted := slices.Contains(had, "bash") || slices.Contains(had, rule)
				if wasGranted && g.usable(rule) {
					g.tools = appendNew(g.tools, rule)
				}
			}
		}
	}
	for _, r := range refused {
		if !slices.ContainsFunc(g.tools, func(tool string) bool { return toolName(tool) == "bash" }) {
			return
		}
		g.deny(strings.ReplaceAll(r.pattern, "?", "*"), r.key)
		for _, exception := range allowed {
			if sameTool(exception.pattern, r.pattern) && len(exception.pattern) >= len(r.pattern) {
				g.warn("in muster a refusal always wins, so %q is refused along with %q", exception.pattern, r.pattern)
			}
		}
	}
}

func (g *grant) limitDelegates(open bool, allowed, refused []permission) {
	if !open && len(allowed) == 0 {
		g.remove("task")
		return
	}
	if !open {
		g.delegates = nil
	}
	for _, r := range allowed {
		g.delegates = appendNew(g.delegates, r.pattern)
	}
	g.delegates = slices.DeleteFunc(g.delegates, func(name string) bool {
		return slices.ContainsFunc(refused, func(r permission) bool { return sameTool(name, r.pattern) })
	})
}

package toolname

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const (
	mcpPrefix = "mcp__"
	// maxName is the longest tool name that every provider takes.
	maxName = 64
)

// IsMCP reports whether an entry of a type's tools names tools of MCP servers.
func IsMCP(entry string) bool { return strings.HasPrefix(entry, mcpPrefix) }

// MCP returns the name by which a model calls a server's tool: mcp__server__tool, unless a provider
// would refuse that or it could be another server's. Then it is made valid, and ends in a hash of both names.
func MCP(server, tool string) string {
	name := mcpPrefix + server + "__" + tool
	safe := plain(name)
	ambiguous := strings.Contains(server+"_", "__")
	if safe == name && len(name) <= maxName && !ambiguous {
		return name
	}
	hash := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(server+"\x00"+tool)))
	if room := maxName - len(hash); len(safe) > room {
		// The end holds the tool's name, which says most.
		head := room / 3
		tail := room - head - len("-")
		safe = safe[:head] + "-" + safe[len(safe)-tail:]
	}
	return safe + hash
}

// plain puts an underscore for each character that a provider refuses in a name.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// Reaches reports whether an entry of a type's tools can grant any tool of the server.
func Reaches(entry, server string) bool {
	start, wild := strings.CutSuffix(entry, "*")
	for _, name := range []string{server, plain(server)} {
		prefix := mcpPrefix + name + "__"
		if strings.HasPrefix(start, prefix) || wild && strings.HasPrefix(prefix, start) {
			return IsMCP(entry)
		}
	}
	return false
}

// Grants reports whether an entry, which may end in *, grants the server's tool.
// It may spell the names as the server does, or with underscores for odd characters.
func Grants(entry, server, tool string) bool {
	start, wild := strings.CutSuffix(entry, "*")
	name := mcpPrefix + server + "__" + tool
	for _, name := range []string{name, plain(name), MCP(server, tool)} {
		if name == entry || wild && strings.HasPrefix(name, start) {
			return IsMCP(entry)
		}
	}
	return false
}

// Whole returns mcp__server__* for mcp__server, and any other entry as it is.
func Whole(entry string) string {
	if server, ok := strings.CutPrefix(entry, mcpPrefix); ok && !strings.Contains(server, "__") && !strings.HasSuffix(server, "*") {
		return entry + "__*"
	}
	return entry
}

package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// MCPServer is a program or an address that offers tools over the Model Context Protocol.
// Its texts may hold ${VAR} and ${VAR:-default}.
type MCPServer struct {
	Type         string            `yaml:"type" enum:"stdio|http|streamable-http|sse" doc:"The transport; stdio with a command and http with a url if unset."`
	Command      string            `yaml:"command" doc:"The program to start. No shell reads it."`
	Args         []string          `yaml:"args" doc:"Its arguments."`
	Env          map[string]string `yaml:"env" doc:"Variables that it gets besides those of workers' commands."`
	Cwd          string            `yaml:"cwd" doc:"The folder that it starts in, relative to the project's."`
	URL          string            `yaml:"url" doc:"The address of a server that is already running."`
	Headers      map[string]string `yaml:"headers" doc:"Sent with each request to url."`
	OAuth        MCPOAuth          `yaml:"oauth" json:",omitzero" doc:"How muster mcp login signs in to url."`
	Timeout      time.Duration     `yaml:"timeout" doc:"The longest that one call may take; two minutes if unset."`
	StartTimeout time.Duration     `yaml:"start_timeout" doc:"The longest that it may take to start and list its tools; a minute if unset."`
}

// isComplete reports whether s defines a server, and does not only change the settings of one.
func (s MCPServer) isComplete() bool { return s.Command != "" || s.URL != "" }

func (s MCPServer) check() error {
	switch {
	case s.Command != "" && s.URL != "":
		return errors.New("it has both command and url; keep one")
	case s.Command != "" && s.Type != "" && s.Type != "stdio":
		return fmt.Errorf("the type %s needs a url, not a command", s.Type)
	case s.URL != "" && s.Type == "stdio":
		return errors.New("the type stdio needs a command, not a url")
	case s.URL != "" && len(s.Args)+len(s.Env) > 0:
		return errors.New("args and env go with a command; give a server at a url its key under headers")
	case s.Command != "" && s.OAuth.isSet():
		return errors.New("oauth goes with a url; give a command its key under env")
	}
	return s.OAuth.check()
}

// replaceServers forgets each server that a file defines anew, so that no
// key meant for one program or address goes to another.
func (c *Config) replaceServers(servers []yamltree.Field) {
	for _, entry := range servers {
		if entry.Value.Get("command") != nil || entry.Value.Get("url") != nil {
			delete(c.MCP, entry.Key)
			delete(c.UnusableMCP, entry.Key)
		}
	}
}

func (c *Config) checkServers() error {
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		if err := c.MCP[name].check(); err != nil {
			return fmt.Errorf("%s: mcp.%s: %w", c.Origins["mcp."+name], name, err)
		}
	}
	return nil
}

var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// Expand returns s with its variables filled in. One that is not set and has no default
// stays as it is written, and is named in unset. The result shares the lists and maps that do not change.
func (s MCPServer) Expand(env Env) (expanded MCPServer, unset []string) {
	expanded = text.MapStrings(s, func(value string) string {
		return reference.ReplaceAllStringFunc(value, func(ref string) string {
			name, fallback, hasDefault := strings.Cut(insideBraces(ref), ":-")
			if hasDefault || env.has(name) {
				return cmp.Or(env.Get(name), fallback)
			}
			unset = append(unset, name)
			return ref
		})
	})
	slices.Sort(unset)
	return expanded, slices.Compact(unset)
}

// variables returns the names of the variables that s reads.
func (s MCPServer) variables() (names []string) {
	text.MapStrings(s, func(value string) string {
		for _, m := range reference.FindAllStringSubmatch(value, -1) {
			names = append(names, m[1])
		}
		return value
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// summary says what would run or be reached, and which of the user's variables would go with it.
func (s MCPServer) summary() string {
	shown := s.Shown()
	var words []string
	for _, name := range slices.Sorted(maps.Keys(shown.Env)) {
		words = append(words, name+"="+shown.Env[name])
	}
	words = append(words, shown.Command+shown.URL)
	words = append(words, shown.Args...)
	if shown.Cwd != "" {
		words = append(words, "in", shown.Cwd)
	}
	if s.OAuth.ClientID != "" {
		words = append(words, "as the client", s.OAuth.ClientID)
	}
	if len(s.OAuth.Scopes) > 0 {
		words = append(words, "for", strings.Join(s.OAuth.Scopes, ", "))
	}
	if names := s.variables(); len(names) > 0 {
		words = append(words, "with $"+strings.Join(names, ", $"))
	}
	return cmp.Or(strings.TrimSpace(strings.Join(words, " ")), "(changes its settings)")
}

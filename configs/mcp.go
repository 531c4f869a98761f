package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/secret"
	"github.com/muster/muster/internal/yamltree"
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
	Timeout      time.Duration     `yaml:"timeout" doc:"The longest that one call may take; two minutes if unset."`
	StartTimeout time.Duration     `yaml:"start_timeout" doc:"The longest that it may take to start and list its tools; a minute if unset."`
}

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
	}
	return nil
}

// replaceServers forgets each server that a file defines anew, so that no
// key meant for one program or address goes to another.
func (c *Config) replaceServers(servers *yamltree.Node) {
	if servers == nil {
		return
	}
	for _, entry := range servers.Fields {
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

var (
	reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)
	// keyForm matches a word that is no path or flag, a header's value, or a private key.
	keyForm  = regexp.MustCompile(`^((?i:bearer |basic )?[^\s/-]\S*|-----BEGIN[\s\w+/=-]+)$`)
	password = regexp.MustCompile(`(?i)password=([^\s;&|]+)`)
)

// mapTexts returns s with change applied to each text that may hold variables.
func (s MCPServer) mapTexts(change func(string) string) MCPServer {
	s.Command, s.Cwd, s.URL = change(s.Command), change(s.Cwd), change(s.URL)
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for i, arg := range s.Args {
		s.Args[i] = change(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = change(value)
		}
	}
	return s
}

// Expand returns s with its variables filled in. One that is not set and has no default
// stays as it is written, and is named in unset.
func (s MCPServer) Expand(env Env) (expanded MCPServer, unset []string) {
	expanded = s.mapTexts(func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(ref string) string {
			name, fallback, hasDefault := strings.Cut(ref[2:len(ref)-1], ":-")
			if hasDefault || slices.ContainsFunc(env.List(), func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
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
	s.mapTexts(func(text string) string {
		for _, m := range reference.FindAllStringSubmatch(text, -1) {
			names = append(names, m[1])
		}
		return text
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// Secrets returns what looks like a key in s, once it is expanded in env.
func (s MCPServer) Secrets(env Env) []string {
	expanded, _ := s.Expand(env)
	secrets := expanded.keys()
	for _, name := range s.variables() {
		if value := env.Get(name); looksSecret(name, value) {
			secrets = append(secrets, value)
		}
	}
	return secret.Usable(secrets)
}

func looksSecret(name, value string) bool {
	name = strings.ReplaceAll(strings.TrimLeft(name, "-"), "-", "_")
	return len(sandbox.Scrub([]string{name + "=" + value}, nil)) == 0
}

// keys returns the keys that are written out in s. In arguments and variables only what
// has a key's form counts, so that whoever is asked for trust still sees what would run.
func (s MCPServer) keys() []string {
	keys := secret.InURL(s.URL)
	note := func(name, value string) {
		if u, err := url.Parse(value); err == nil && u.Host != "" {
			keys = append(keys, secret.InURL(value)...)
		} else if m := password.FindStringSubmatch(value); m != nil {
			keys = append(keys, m[1])
		} else if looksSecret(name, "") && keyForm.MatchString(value) {
			keys = append(keys, value)
		}
	}
	header := func(name, value string) {
		if words := strings.Fields(value); len(words) > 0 && (strings.EqualFold(name, "authorization") || strings.EqualFold(name, "cookie") || looksSecret(name, value)) {
			keys = append(keys, words[len(words)-1])
		}
	}
	for name, value := range s.Env {
		note(name, value)
	}
	for name, value := range s.Headers {
		header(name, value)
	}
	flag := ""
	for _, arg := range s.Args {
		if name, value, ok := strings.Cut(arg, ":"); ok && (flag == "--header" || flag == "-H") {
			header(name, value)
		} else if name, value, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, "/") {
			note(name, value)
		}
		note(flag, arg)
		if flag = ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	return keys
}

// Shown returns s fit to show: variables stay as they are written, and keys are hidden.
func (s MCPServer) Shown() MCPServer {
	withDefaults, _ := s.Expand(Env{})
	keys := slices.DeleteFunc(withDefaults.keys(), func(key string) bool { return len(key) < 4 || reference.MatchString(key) })
	slices.SortFunc(keys, func(a, b string) int { return len(b) - len(a) })
	s = s.mapTexts(func(text string) string {
		for _, key := range keys {
			text = strings.ReplaceAll(text, key, "(hidden)")
		}
		return text
	})
	for name, value := range s.Headers {
		if !reference.MatchString(value) {
			s.Headers[name] = "(hidden)"
		}
	}
	return s
}

// summary says what would run or be reached, and which of the user's variables would go with it.
func (s MCPServer) summary() string {
	shown := s.Shown()
	var words []string
	for _, name := range slices.Sorted(maps.Keys(shown.Env)) {
		words = append(words, name+"="+shown.Env[name])
	}
	words = append(append(words, shown.Command+shown.URL), shown.Args...)
	if shown.Cwd != "" {
		words = append(words, "in", shown.Cwd)
	}
	if names := s.variables(); len(names) > 0 {
		words = append(words, "with $"+strings.Join(names, ", $"))
	}
	return cmp.Or(strings.TrimSpace(strings.Join(words, " ")), "(changes its settings)")
}

package configs

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text/secret"
)

// minKeyLength keeps a short value, such as 1 or yes, from being hidden wherever it occurs.
const minKeyLength = 4

var (
	// keyForm matches a word that is no path or flag, a header's value, or a private key.
	keyForm  = regexp.MustCompile(`^((?i:bearer |basic )?[^\s/-]\S*|-----BEGIN[\s\w+/=-]+)$`)
	password = regexp.MustCompile(`(?i)password=([^\s;&|]+)`)
	// addressForm finds a URL's user with password, its host and its query. Unlike url.Parse, it takes ${VAR} anywhere.
	addressForm = regexp.MustCompile(`^[A-Za-z][\w+.-]*://(?:([^/?#]*)@)?([^/?#]*)[^?#]*(?:\?([^#]*))?`)
)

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
	if s.OAuth.ClientSecret != "" {
		keys = append(keys, s.OAuth.ClientSecret)
	}
	note := func(name, value string) {
		if addressForm.MatchString(value) {
			keys = append(keys, secret.InURL(value)...)
		} else if m := password.FindStringSubmatch(value); m != nil {
			keys = append(keys, m[1])
		} else if looksSecret(name, "") && keyForm.MatchString(value) {
			keys = append(keys, value)
		}
	}
	header := func(name, value string) {
		isSecret := strings.EqualFold(name, "authorization") || strings.EqualFold(name, "cookie") || looksSecret(name, value)
		if words := strings.Fields(value); isSecret && len(words) > 0 {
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
		flag = ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	return keys
}

// Shown returns s fit to show: variables stay as they are written, and keys are hidden. A key is hidden
// only in the setting that has it, or a project could blank out its command or host by calling it a key.
func (s MCPServer) Shown() MCPServer {
	shown := s
	shown.Args = slices.Clone(s.Args)
	shown.Env = maps.Clone(s.Env)
	shown.Headers = maps.Clone(s.Headers)
	for i, arg := range s.Args {
		shown.Args[i] = MCPServer{Args: s.Args[max(0, i-1) : i+1]}.hide(arg) // a flag says what follows it
	}
	for name, value := range s.Env {
		shown.Env[name] = MCPServer{Env: map[string]string{name: value}}.hide(value)
	}
	for name, value := range s.Headers {
		shown.Headers[name] = "(hidden)"
		if reference.MatchString(value) {
			shown.Headers[name] = MCPServer{Headers: map[string]string{name: value}}.hide(value)
		}
	}
	shown.OAuth.ClientSecret = MCPServer{OAuth: s.OAuth}.hide(s.OAuth.ClientSecret)
	var hostStart, hostEnd int
	if at := addressForm.FindStringSubmatchIndex(s.URL); at != nil {
		hostStart, hostEnd = at[4], at[5]
	}
	address := MCPServer{URL: s.URL}
	shown.URL = address.hide(s.URL[:hostStart]) + s.URL[hostStart:hostEnd] + address.hide(s.URL[hostEnd:])
	return shown
}

// hide returns text without the keys that are written out in s.
func (s MCPServer) hide(text string) string {
	withDefaults, _ := s.Expand(Env{})
	keys := slices.DeleteFunc(withDefaults.keys(), func(key string) bool { return len(key) < minKeyLength || reference.MatchString(key) })
	slices.SortFunc(keys, func(a, b string) int { return len(b) - len(a) })
	for _, key := range keys {
		text = strings.ReplaceAll(text, key, "(hidden)")
	}
	return text
}

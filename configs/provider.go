package configs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Provider is a model server.
type Provider struct {
	API     string            `yaml:"api" enum:"chat" doc:"The protocol that it speaks."`
	BaseURL string            `yaml:"base_url" doc:"Its address, usually ending in /v1."`
	KeyEnv  string            `yaml:"key_env" doc:"The environment variable that holds its key."`
	Headers map[string]string `yaml:"headers" doc:"Sent with every request, and kept as secret as the key. ${NAME} is that variable's value."`
	Timeout time.Duration     `yaml:"timeout" doc:"How long it may send nothing before the request is tried again."`
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// Variables names the environment variables whose values go to the provider.
func (p Provider) Variables() []string {
	var names []string
	if p.KeyEnv != "" {
		names = append(names, p.KeyEnv)
	}
	for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
		for _, match := range variable.FindAllStringSubmatch(p.Headers[header], -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// ExpandHeaders returns Headers with the variables' values put in.
func (p Provider) ExpandHeaders(env Env) map[string]string {
	headers := map[string]string{}
	for name, value := range p.Headers {
		headers[name] = variable.ReplaceAllStringFunc(value, func(ref string) string { return strings.TrimSpace(env.Get(ref[2 : len(ref)-1])) })
	}
	return headers
}

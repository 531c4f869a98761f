package provider

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text/secret"
)

// publicHeader matches the headers whose values are ordinary words, which a project's files must be able to hold.
var publicHeader = regexp.MustCompile(`(?i)^(accept(-.*)?|content-type|user-agent|x-title|(http-)?referer|origin|anthropic-(beta|version)|openai-beta)$`)

// authSchemes are the words that come before the credential in a header's value.
var authSchemes = []string{"bearer", "basic", "token"}

// Secrets returns every key and header value that the configuration names, used in this run or not.
func (p *Pool) Secrets() []string {
	secrets := []string{p.key("OPENAI_API_KEY")}
	secrets = append(secrets, secret.InURL(p.Config.BaseURL)...)
	secrets = append(secrets, secret.InURL(p.Env.Get("OPENAI_BASE_URL"))...)
	for _, provider := range p.Config.Providers {
		secrets = append(secrets, secret.InURL(provider.BaseURL)...)
		secrets = append(secrets, secret.InURL(p.Env.Get(provider.BaseURLEnv))...)
		for _, name := range provider.Variables() {
			secrets = append(secrets, p.key(name))
		}
		for name, value := range provider.ExpandHeaders(p.Env) {
			if publicHeader.MatchString(name) {
				continue
			}
			secrets = append(secrets, value)
			words := strings.Fields(value)
			if len(words) == 2 && slices.Contains(authSchemes, strings.ToLower(words[0])) {
				secrets = append(secrets, words[1])
			}
		}
	}
	for _, server := range p.servers {
		secrets = append(secrets, server.Key)
	}
	return secret.Usable(secrets)
}

package forge

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// token is a secret and the variable that held it.
type token struct{ variable, value string }

// tokenSource is a variable that may hold a token.
type tokenSource struct {
	variable string
	// fits says whether its token is meant for the server at hand.
	fits bool
}

// tokenSources returns the variables for the server's kind, in order of precedence.
func (s server) tokenSources(env environment) []tokenSource {
	isDotCom := s.web.Host == "github.com"
	// These two belong to github.com, or in a job of Actions to the server that runs it.
	isHome := s.isAmong(cmp.Or(env["GITHUB_SERVER_URL"], "github.com")) || isDotCom && s.explicit
	general := []tokenSource{{"GH_TOKEN", isHome}, {"GITHUB_TOKEN", isHome}}
	_, servers := env.serversOf(s.kind)
	fits := s.mayHave(servers...)
	switch {
	case s.kind == GitLab:
		return []tokenSource{{"GITLAB_TOKEN", fits}}
	case s.kind == Gitea:
		return append([]tokenSource{{"GITEA_TOKEN", fits}, {"FORGEJO_TOKEN", fits}}, general...)
	case isDotCom:
		return general
	}
	return append([]tokenSource{{"GH_ENTERPRISE_TOKEN", fits}, {"GITHUB_ENTERPRISE_TOKEN", fits}}, general...)
}

// serversOf returns the servers that variables tie the kind's own token to, and the usual variable for that.
func (env environment) serversOf(kind Kind) (variable string, servers []string) {
	switch kind {
	case GitLab:
		return "GITLAB_HOST", env.gitLabServers()
	case Gitea:
		return "GITEA_SERVER_URL", env.giteaServers()
	}
	return "GH_HOST", []string{env["GH_HOST"]}
}

// mayHave reports whether the server may have a token for the given servers. If all are empty, any may.
func (s server) mayHave(servers ...string) bool {
	return s.explicit || strings.Join(servers, "") == "" || s.isAmong(servers...)
}

func (s server) isAmong(servers ...string) bool {
	return slices.ContainsFunc(servers, func(address string) bool {
		web, err := parseWeb(address)
		return err == nil && web.Host == s.web.Host
	})
}

func (s server) token(env environment) (token, error) {
	if s.web.Scheme == "http" && !s.explicit && !isLoopback(s.web.Hostname()) {
		return token{}, fmt.Errorf("the token would go to %s unencrypted; use https, or allow it with --forge-url %s", s.web.Host, s.web)
	}
	sources := s.tokenSources(env)
	var note string
	for _, source := range sources {
		value := strings.TrimSpace(env[source.variable])
		switch {
		case value == "":
		case !source.fits && source == sources[0]:
			return token{}, fmt.Errorf("%s is taken to be for the server that other variables name, not for %s; if it is for this one, give --forge-url %s", source.variable, s.web.Host, s.web)
		case !source.fits:
			note = fmt.Sprintf(" (%s is for another server)", source.variable)
		case strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
			return token{}, fmt.Errorf("%s has a space or another character that no token has; set it to the token alone", source.variable)
		default:
			return token{source.variable, value}, nil
		}
	}
	if s.kind == GitLab && env["CI_JOB_TOKEN"] != "" {
		note = " (CI_JOB_TOKEN cannot open merge requests)"
	}
	return token{}, fmt.Errorf("no token for %s%s; set %s to one with %s", s.web.Host, note, sources[0].variable, s.kind.rights())
}

// rights says what a token needs.
func (k Kind) rights() string {
	switch k {
	case GitHub:
		return "the repo scope, or the permissions contents: write, pull-requests: write, checks: read and statuses: read"
	case GitLab:
		return "the api scope and at least the Developer role"
	}
	return "the scopes write:repository and write:issue"
}

// gitEnv gives git the token for this repository alone. A remote on another host, or over SSH, gets none.
func gitEnv(s server, t token, env environment) []string {
	if !sameOrigin(s.remote, s.web) {
		return nil
	}
	var settings [][2]string
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"]) // unset means none
	for i := range min(count, len(env)) {
		settings = append(settings, [2]string{env["GIT_CONFIG_KEY_"+strconv.Itoa(i)], env["GIT_CONFIG_VALUE_"+strconv.Itoa(i)]})
	}
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+t.value))
	path := strings.TrimRight(s.remote.Path, "/")
	plain := (&url.URL{Scheme: s.remote.Scheme, Host: s.remote.Host, Path: strings.TrimSuffix(path, ".git")}).String()
	for _, address := range []string{plain, plain + ".git"} {
		settings = append(settings,
			// The empty value drops a checkout's own header, since servers refuse two.
			[2]string{"http." + address + ".extraHeader", ""},
			[2]string{"http." + address + ".extraHeader", header},
			// After a redirect, git would send the header to the new host.
			[2]string{"http." + address + ".followRedirects", "false"})
	}
	if s.kind == GitLab && !strings.HasSuffix(path, ".git") { // GitLab would redirect
		key := "url." + plain + ".git.insteadOf"
		settings = append(settings, [2]string{key, s.remote.String()}, [2]string{key, plain + ".git"})
	}
	vars := []string{"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_COUNT=" + strconv.Itoa(len(settings))}
	for i, setting := range settings {
		vars = append(vars, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return vars
}

// TokenUse says where a token would go.
type TokenUse struct {
	// Variable holds the token, and Host would get it.
	Variable, Host string
	// Unset is the variable that would tie the token to a server, if only the remote's address leads to Host.
	Unset string
}

// TokenFor returns what [Connect] would do with a token, or the zero value if it would send none.
func TokenFor(c Config) TokenUse {
	env := parseEnv(c.Env)
	s, err := locate(c, env)
	if err != nil {
		return TokenUse{}
	}
	t, err := s.token(env)
	if err != nil {
		return TokenUse{}
	}
	use := TokenUse{Variable: t.variable, Host: s.web.Host}
	variable, servers := env.serversOf(s.kind)
	hasHome := t.variable == "GH_TOKEN" || t.variable == "GITHUB_TOKEN"
	if !hasHome && !s.explicit && !s.isAmong(servers...) {
		use.Unset = variable
	}
	return use
}

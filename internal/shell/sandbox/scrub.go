package sandbox

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text/secret"

	"github.com/muster/muster/internal/text"
)

var (
	// agentName matches what leads to a program that acts with the user's rights.
	agentName = text.Regexp(`^(SSH_AGENT_PID|(SSH|GIT|SUDO)_ASKPASS|GPG_AGENT_INFO|GNOME_KEYRING_.*|DBUS_.*_ADDRESS` +
		`|DOCKER_(HOST|CONTEXT)|CONTAINER_HOST|KRB5CCNAME|XAUTHORITY|TMUX|VSCODE_.*IPC.*)$`)
	// secretValue matches a URL with a password, or with a user name so long that it is a token; a
	// connection string with a password; a private key; and an authorization header.
	secretValue = text.Regexp(`(?i)://[^/@\s:]*:[^/@\s]+@|https?://[^/@\s:]{20,}@|password=[^\s;&]|PRIVATE KEY-----|authorization: *\S`)
	gitSetting  = text.Regexp(`^GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)$`)
)

// forgeTokens let their holder push and merge.
var forgeTokens = []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"}

// Scrub returns env without keys, tokens, passwords and the addresses of agents, judged by
// name and by value. Names that match one in pass, which may be a glob such as AWS_*, stay.
// A forge's token needs its whole name there, since GITHUB_* is meant for the rest of a job's variables.
func Scrub(env, pass []string) []string {
	passed := func(name string) bool {
		if slices.Contains(forgeTokens, name) {
			return slices.Contains(pass, name)
		}
		return slices.ContainsFunc(pass, func(pattern string) bool {
			ok, _ := path.Match(pattern, name) // a malformed glob passes nothing
			return ok
		})
	}
	kept := make([]string, 0, len(env)) // never nil, which would mean the caller's environment
	git := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case gitSetting().MatchString(name):
			git[name] = value
		case passed(name) || !sensitive(name, value):
			kept = append(kept, entry)
		}
	}
	return append(kept, scrubGit(git, passed)...)
}

// sensitive reports whether a variable holds a secret, or the address of an agent.
func sensitive(name, value string) bool {
	variable := [2]string{name, value}
	if known, ok := verdicts.Load(variable); ok {
		return known.(bool)
	}
	verdict := secret.IsName(name) || secret.IsKey(value) || agentName().MatchString(strings.ToUpper(name)) || secretValue().MatchString(value)
	verdicts.Store(variable, verdict)
	return verdict
}

// verdicts has the answers of sensitive, since every command asks about the same environment.
var verdicts sync.Map

// Secrets returns the secrets in the variables that [Scrub] removes unless they are passed.
func Secrets(env []string) (secrets []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		isGitValue := strings.HasPrefix(name, "GIT_CONFIG_VALUE_")
		if isGitValue || sensitive(name, value) && !gitSetting().MatchString(name) {
			secrets = append(secrets, secret.InVariable(name, value)...)
		}
	}
	return secrets
}

// scrubGit drops the secret ones of git's numbered settings and renumbers the rest, since git refuses a gap.
func scrubGit(vars map[string]string, passed func(string) bool) (kept []string) {
	count, err := strconv.Atoi(vars["GIT_CONFIG_COUNT"])
	if err != nil {
		return nil
	}
	n := 0
	for i := range min(count, len(vars)) {
		number := strconv.Itoa(i)
		key := vars["GIT_CONFIG_KEY_"+number]
		value := vars["GIT_CONFIG_VALUE_"+number]
		if key != "" && (passed("GIT_CONFIG_VALUE_"+number) || !secretLine(key+"="+value)) {
			kept = append(kept, "GIT_CONFIG_KEY_"+strconv.Itoa(n)+"="+key, "GIT_CONFIG_VALUE_"+strconv.Itoa(n)+"="+value)
			n++
		}
	}
	return append(kept, "GIT_CONFIG_COUNT="+strconv.Itoa(n))
}

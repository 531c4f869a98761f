package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// homeCredentials are where programs keep keys, tokens and sessions under the home folder.
// Shell histories are among them because keys get typed.
var homeCredentials = strings.Fields(`
	.ssh .gnupg .password-store .netrc .git-credentials .git-credential-cache .env .pki .Xauthority
	.aws .azure .oci .kube .docker .vault-token .s3cfg .boto .databrickscfg .fly
	.terraform.d/credentials.tfrc.json .pulumi/credentials.json .pgpass .my.cnf .mylogin.cnf
	.pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .composer/auth.json
	.m2/settings-security.xml .gradle/gradle.properties .ivy2/.credentials .sbt/.credentials
	.cache/huggingface/token .cache/huggingface/stored_tokens .huggingface/token .kaggle
	.claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json
	.local/share/keyrings .local/share/kwalletd .local/share/uv/credentials .local/share/opencode/auth.json
	.bash_history .zsh_history .local/share/fish/fish_history .mozilla .thunderbird
	Library/Keychains Library/Cookies`)

// configCredentials are the same under the folder for configuration.
var configCredentials = strings.Fields(`
	glab-cli tea git/credentials github-copilot gcloud doctl rclone op sops/age
	containers/auth.json helm/registry composer/auth.json pypoetry/auth.toml
	google-chrome chromium microsoft-edge BraveSoftware Google/Chrome Firefox`)

// credentials returns the paths that no command may read.
func (t *toolEnv) credentials() (paths []string) {
	for _, name := range homeCredentials {
		paths = append(paths, t.inHome(name))
	}
	for _, dir := range []string{t.inHome(".config"), t.env["XDG_CONFIG_HOME"], t.inHome("Library/Application Support")} {
		if ondisk.IsDir(dir) {
			for _, name := range configCredentials {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	if dir := t.env["CARGO_HOME"]; dir != "" {
		paths = append(paths, filepath.Join(dir, "credentials"), filepath.Join(dir, "credentials.toml"))
	}
	for _, file := range t.forgeLogins() {
		if !slices.Contains(paths, filepath.Dir(file)) {
			paths = append(paths, file)
		}
	}
	return append(paths, t.env["GNUPGHOME"], t.env["DOCKER_CONFIG"], t.env["NETRC"])
}

// ForgeLogins returns the files in which gh, hub, glab, tea and fj keep their tokens.
func ForgeLogins(home string, env []string) []string {
	return (&toolEnv{env: variables(env), home: home}).forgeLogins()
}

func (t *toolEnv) forgeLogins() (paths []string) {
	add := func(dir string, names ...string) {
		for _, name := range names {
			if filepath.IsAbs(dir) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	for _, dir := range []string{t.inHome(".config"), t.env["XDG_CONFIG_HOME"], t.inHome("Library/Application Support")} {
		if ondisk.IsDir(dir) {
			add(dir, "gh/hosts.yml", "hub", "glab-cli/config.yml", "tea/config.yml", "tea/credentials.json")
		}
	}
	add(t.env["GH_CONFIG_DIR"], "hosts.yml")
	add(t.env["GLAB_CONFIG_DIR"], "config.yml")
	add(t.home, ".tea/tea.yml", ".local/share/forgejo-cli/keys.json")
	add(t.env["XDG_DATA_HOME"], "forgejo-cli/keys.json")
	return paths
}

// splitSettings deals with the files that hold settings that a tool needs, such as a mirror's
// address, and may hold a token as well. One that does is returned, to be hidden, and its tool
// is given a copy without the secrets.
func (t *toolEnv) splitSettings() (hidden []string) {
	config := cmp.Or(t.env["XDG_CONFIG_HOME"], t.inHome(".config"))
	for variable, files := range map[string][]string{
		"GIT_CONFIG_GLOBAL":     {filepath.Join(config, "git/config"), t.inHome(".gitconfig")},
		"NPM_CONFIG_USERCONFIG": {t.inHome(".npmrc")},
		"PIP_CONFIG_FILE":       {cmp.Or(confine.Resolve(filepath.Join(config, "pip/pip.conf")), t.inHome(".pip/pip.conf"))},
	} {
		if chosen := cmp.Or(t.env[variable], t.env[strings.ToLower(variable)]); chosen != "" {
			files = []string{chosen}
		}
		var public strings.Builder
		before := len(hidden)
		for _, file := range files {
			text, found := withoutSecrets(readFile(file))
			public.WriteString(text + "\n")
			if found {
				hidden = append(hidden, file)
			}
		}
		if len(hidden) > before {
			delete(t.env, strings.ToLower(variable))
			t.env[variable] = t.writeTemp("settings/"+strings.ToLower(variable), public.String())
		}
	}
	return append(hidden, t.inHome(".m2/settings.xml")) // Maven always gets a copy
}

var (
	// secretSetting matches a line that sets a secret, other than from a variable.
	secretSetting = regexp.MustCompile(`(?i)^[^=]*(token|password|pass|secret|_auth|apikey|extraheader)\s*=\s*"?[^\s"$]`)
	userInfo      = regexp.MustCompile(`://[^/@\s]+@`)
)

func secretLine(line string) bool {
	return secretSetting.MatchString(line) || secretValue().MatchString(line)
}

// withoutSecrets returns the text of an INI file without its secrets, and whether it had any.
func withoutSecrets(text string) (_ string, found bool) {
	var public strings.Builder
	for line := range strings.Lines(text) {
		if secretLine(line) {
			found = true
			line = userInfo.ReplaceAllString(line, "://")
			if secretLine(line) {
				continue
			}
		}
		public.WriteString(line)
	}
	return public.String(), found
}

// readFile returns the text of an optional file.
func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

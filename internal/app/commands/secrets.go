package commands

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

// maxSettingsBytes tells a file of settings from the programs and data that lie among them, which are slow to scan.
const maxSettingsBytes = 64 << 10

// startupFiles are what shells read from the home folder, as globs.
var startupFiles = strings.Fields(`
	.profile .bashrc .bash_profile .bash_login .bash_aliases .bashrc.d/* .zshenv .zprofile .zshrc .zlogin .zshrc.d/*
	.kshrc .cshrc .tcshrc .login .pam_environment .xprofile .oh-my-zsh/custom/*.zsh
	.config/zsh/.z*[^y] .config/fish/config.fish .config/fish/conf.d/* .config/environment.d/*`)

// sourced matches a file that a start-up file reads in its turn.
var sourced = regexp.MustCompile(`(?:^|[\s;])(?:source|\.) +["']?([^\s;"']+)`)

// Secrets returns the withheld values: the keys of models and MCP servers, and the secrets in the
// environment, the user's start-up files, git's configuration, and the project's private and personal files.
func (p Policy) Secrets() []string { return slices.Concat(p.findings().secrets, p.keys()) }

// Redact hides the withheld values in s.
func (p Policy) Redact(s string) string { return p.findings().redact(s) }

// Redactor is [Policy.Redact], and also hides the keys of the local models that have started since the search.
func (p Policy) Redactor() func(string) string {
	redactKeys := secret.Redactor(p.keys())
	return func(s string) string { return redactKeys(p.Redact(s)) }
}

func (p Policy) secretsOutsideProject(found standIns) []string {
	secrets := slices.Concat(p.keys(), sandbox.Secrets(p.Env.List()), p.cloudSecrets())
	for _, t := range p.Config.Agents {
		secrets = append(secrets, p.signInSecrets(t)...)
	}
	for _, config := range append(walk.UserConfigs(p.Env.Get), p.jobConfigs()...) {
		secrets = append(secrets, found.add(config.Path, config.Text)...)
	}
	home := p.Env.Home()
	for _, file := range sandbox.ForgeLogins(home, p.Env.List()) {
		secrets = append(secrets, secret.InFile(filepath.ToSlash(file), readText(file), false)...)
	}
	todo := []string{p.Env.Get("BASH_ENV"), p.Env.Get("ENV")}
	if cargo := p.Env.Get("CARGO_HOME"); cargo != "" {
		todo = append(todo, filepath.Join(cargo, "config"), filepath.Join(cargo, "config.toml"))
	}
	for _, name := range private.Settings {
		todo = append(todo, filepath.Join(home, name))
	}
	for _, pattern := range startupFiles {
		dir := home
		if strings.HasPrefix(pattern, ".z") {
			dir = cmp.Or(p.Env.Get("ZDOTDIR"), home)
		}
		matches, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are valid
		todo = append(todo, matches...)
	}
	own := len(todo)
	for i := 0; i < len(todo); i++ {
		if i >= own && isLarge(todo[i]) {
			continue
		}
		content := readText(todo[i])
		secrets = append(secrets, found.add(todo[i], content)...)
		for _, m := range sourced.FindAllStringSubmatch(content, -1) {
			file := os.Expand(strings.Replace(m[1], "~/", "$HOME/", 1), p.Env.Get)
			if !filepath.IsAbs(file) {
				file = filepath.Join(home, file)
			}
			if !slices.Contains(todo, file) {
				todo = append(todo, file)
			}
		}
	}
	return secrets
}

// jobConfigs returns the configuration of git in which a CI job keeps the forge's token.
// The project need not be the job's own checkout: in a campaign it is another clone.
func (p Policy) jobConfigs() (configs []walk.GitConfig) {
	for _, variable := range []string{"GITHUB_WORKSPACE", "CI_PROJECT_DIR"} {
		if dir := p.Env.Get(variable); filepath.IsAbs(dir) {
			configs = append(configs, walk.RepositoryConfigs(dir, p.Env.Get)...)
		}
	}
	temp := p.Env.Get("RUNNER_TEMP")
	entries, _ := os.ReadDir(temp) // there is none outside Actions
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "git-credentials-") {
			file := filepath.Join(temp, entry.Name())
			configs = append(configs, walk.GitConfig{Path: file, Text: readText(file)})
		}
	}
	return configs
}

// standIns has what agents' commands find in the files of settings that hold secrets, by their absolute paths.
type standIns map[string][]byte

// add returns the secrets in a file that programs need, and notes its stand-in if there are any.
func (s standIns) add(file, content string) []string {
	secrets := secret.InFile(filepath.ToSlash(file), content, false)
	if len(secrets) > 0 {
		s[file] = []byte(secret.Without(content, secrets))
	}
	return secrets
}

func (f *findings) secretsInPrivate(paths []string) (secrets []string) {
	for _, path := range paths {
		files, _ := private.FilesIn(path)
		f.private = append(f.private, files...)
		for _, file := range files {
			secrets = append(secrets, withoutPlaceholders(file, secret.InFile(filepath.ToSlash(file), readText(file), true))...)
		}
	}
	return secrets
}

// searchSettings returns the secrets in credentials, and in the settings of git and of package managers.
// Where such settings are untracked and hold one, commands get a stand-in, and file tools nothing.
func (p Policy) searchSettings(f *findings, settings, credentials []string) (secrets []string) {
	for _, path := range slices.Concat(credentials, settings) {
		files, _ := private.FilesIn(path)
		for _, file := range files {
			secrets = append(secrets, secret.InFile(filepath.ToSlash(file), readText(file), false)...)
		}
	}
	add := func(file, content string) {
		found := f.standIns.add(file, content)
		secrets = append(secrets, found...)
		if len(found) > 0 && !f.files.Shows(f.rel(file)) {
			f.local[f.rel(file)] = true
		}
	}
	for top := range f.repositories {
		for _, config := range walk.RepositoryConfigs(top, p.Env.Get) {
			add(config.Path, config.Text)
		}
		login := filepath.Join(top, ".git", "glab-cli", "config.yml")
		add(login, readText(login))
	}
	for _, file := range slices.DeleteFunc(settings, f.tracks) {
		add(file, readText(file))
		f.settings = append(f.settings, f.rel(file))
	}
	return secrets
}

// placeholder matches plain words that say they are no real secret, such as test-secret-key.
var placeholder = regexp.MustCompile(`(?i)^([a-z]+[_-])*(test|testing|dev|development|dummy|example|your|insecure)([_-][a-z]+)*$`)

// withoutPlaceholders drops the values of a private file that are placeholders or come from its template, since sources
// and tests use those too. If none does, [findings.privateLines] still has them.
func withoutPlaceholders(file string, secrets []string) []string {
	var templates strings.Builder
	for _, name := range []string{".env.example", ".env.sample", ".env.template", ".env.dist", "example.env"} {
		templates.WriteString(readText(filepath.Join(filepath.Dir(file), name)))
	}
	return slices.DeleteFunc(secrets, func(s string) bool {
		return !secret.IsKey(s) && (strings.Contains(templates.String(), s) || placeholder.MatchString(s))
	})
}

func isLarge(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Size() > maxSettingsBytes
}

// readText returns the text of a file, or "".
func readText(file string) string {
	content, _ := textfile.Read(file) // what is not text has no values to recognize
	return content
}

// SealBatch returns b without secrets, fit to be stored and sent. Its check gets them back when it runs.
func (p Policy) SealBatch(b runs.Batch) runs.Batch {
	b.Prompt = p.Redact(b.Prompt)
	b.Schema = []byte(p.Redact(string(b.Schema)))
	if len(b.Schema) == 0 {
		b.Schema = nil
	}
	sealed := text.MapStrings(b, secret.Sealer(p.Secrets()))
	for i, item := range b.Items {
		if !slices.Equal(sealed.Items[i].Paths, item.Paths) { // they must go on naming the files
			sealed.Items[i].Paths = item.Paths
		}
	}
	return sealed
}

// SealSettings returns s without secrets, fit to be stored.
func (p Policy) SealSettings(s runs.Settings) runs.Settings {
	seal := secret.Sealer(p.Secrets())
	s.Verify.Command = seal(s.Verify.Command)
	s.Workspace.Setup = seal(s.Workspace.Setup)
	s.Skills = text.MapStrings(s.Skills, p.Redact)
	return s
}

// Unseal returns v, which was sealed, with its secrets. It fails if one is not among today's withheld values.
func Unseal[T any](p Policy, v T) (T, error) {
	var err error
	v = text.MapStrings(v, func(s string) string {
		if !strings.Contains(s, secret.Mark) {
			return s
		}
		s, ok := secret.Unseal(s, p.Secrets())
		if !ok {
			err = errors.New("it held a secret, which muster did not store and cannot find now; set that variable again")
		}
		return s
	})
	return v, err
}

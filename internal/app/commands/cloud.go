package commands

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/text/secret"
)

// cloudFileVariables name the files with credentials for AWS and Google Cloud, which may lie anywhere.
var cloudFileVariables = []string{
	"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
	"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS",
}

// cloudFiles returns the files that those variables name, but for the variables that the user passes to commands.
func (p Policy) cloudFiles() (files []string) {
	for _, variable := range cloudFileVariables {
		passed := slices.ContainsFunc(p.Config.Sandbox.Env, func(pattern string) bool {
			ok, _ := path.Match(pattern, variable) // a malformed glob passes nothing
			return ok
		})
		file, _ := filepath.Abs(p.Env.Get(variable)) // it fails only if the current folder is gone
		info, err := os.Stat(file)
		if !passed && err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}

// cloudSecrets returns the secrets in [Policy.cloudFiles].
func (p Policy) cloudSecrets() (secrets []string) {
	for _, file := range p.cloudFiles() {
		secrets = append(secrets, secret.InFile(filepath.ToSlash(file), readText(file), false)...)
	}
	return secrets
}

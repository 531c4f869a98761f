package campaign

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// remoteForm has the host and the path of a URL, or else of the form user@host:path. One letter is a Windows drive.
var remoteForm = text.Regexp(`^(?:\w+://(?:[^/]*@)?([^/]+)/+(.*)|(?:[^/@]+@)?([^/:@]{2,}):/*(.*))$`)

// Repository is one entry of a campaign's list.
type Repository struct {
	// URL is a git address, or the absolute path of a folder.
	URL string `yaml:"url,short"`
	Batch
	// Name is the host and the path, which are the same for every way of writing the address. A folder's is its path.
	Name string `yaml:"-"`
	// withheld says why its server gets no token. See [File.ConfineTokens].
	withheld error
}

var errLogin = errors.New("the URL holds a user name or a password, which would be stored; leave that out, and set GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN")

func checkURL(address string) error {
	if strings.TrimSpace(address) == "" {
		return errors.New("this repository has no address; give its URL or path, as in url: https://github.com/org/api")
	}
	if withoutLogin(address) != address {
		return errLogin
	}
	return nil
}

// withoutLogin returns a web address without its user name and password, either of which may be a token.
func withoutLogin(address string) string {
	return loginInURL().ReplaceAllString(address, "$1")
}

var loginInURL = text.Regexp(`(?i)^(https?://)[^/]*@`)

// locate makes the paths absolute, starting from dir, and sets Name.
func (r *Repository) locate(dir string, env configs.Env) {
	if beside := absolute(r.Items, dir, env); r.Items != "" && ondisk.Exists(beside) { // otherwise the repository has it
		r.Items = beside
	}
	r.URL = absolute(r.URL, dir, env)
	r.Name = nameOf(r.URL)
}

// absolute leaves the address of a server as it is.
func absolute(address, dir string, env configs.Env) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "file" {
		address = parsed.Path
	}
	rest, inHome := strings.CutPrefix(address, "~/")
	switch {
	case isRemote(address):
		return address
	case inHome:
		return filepath.Join(env.Home(), rest)
	case filepath.IsAbs(address):
		return filepath.Clean(address)
	}
	return filepath.Join(dir, address)
}

func isRemote(address string) bool { return remoteForm().MatchString(address) }

func nameOf(address string) string {
	parts := remoteForm().FindStringSubmatch(address)
	if parts == nil {
		return filepath.ToSlash(address)
	}
	return strings.ToLower(parts[1]+parts[3]) + "/" + strings.TrimSuffix(strings.TrimRight(parts[2]+parts[4], "/"), ".git")
}

func (r Repository) goesBy(name string) bool {
	tail := "/" + strings.TrimLeft(strings.TrimSuffix(path.Clean(nameOf(name)), ".git"), "./")
	return strings.HasSuffix("/"+strings.TrimSuffix(r.Name, ".git"), tail)
}

// Key tells the entries of a campaign apart. One repository may be listed with several branches.
func (r Repository) Key() string { return r.Name + " " + r.Branch }

// CloneIn returns the folder of the repository's clone.
func (r Repository) CloneIn(folder runs.Campaign) string {
	name := strings.Trim(strings.TrimSuffix(path.Base(r.Name), ".git"), "./")
	if !filepath.IsLocal(name) {
		name = "repository"
	}
	return folder.Clone(r.Key(), name)
}

// address returns what to clone. A checkout stands for its origin, so that the user's own commits and edits stay out.
func (r Repository) address(ctx context.Context, env configs.Env) (string, error) {
	if isRemote(r.URL) {
		return r.URL, nil
	}
	if !ondisk.Exists(r.URL) {
		return "", fmt.Errorf("there is no folder %s; for a repository on a server, give its whole URL", r.URL)
	}
	origin, ok := gitstore.OriginOf(ctx, r.URL, env)
	if !ok {
		return r.URL, nil
	}
	return absolute(withoutLogin(origin), r.URL, env), nil
}

func (r Repository) onForge(address string) bool { return isRemote(address) || r.ForgeURL != "" }

func (r Repository) connect(ctx context.Context, address string, env configs.Env, notify func(string)) (forge.Forge, error) {
	if r.withheld != nil {
		return nil, r.withheld
	}
	config := r.forgeConfig(address, env)
	config.Notify = notify
	return forge.Connect(ctx, config)
}

func (r Repository) forgeConfig(address string, env configs.Env) forge.Config {
	return forge.Config{Remote: address, Kind: forge.Kind(r.Forge), URL: r.ForgeURL, Env: env.List()}
}

// Clone is muster's own copy of a repository, at the remote's base.
type Clone struct {
	gitstore.Follower
	// Base is the branch that is checked out.
	Base string
	// OnForge is false if the remote is a folder that no forge serves, which has no pull requests.
	OnForge bool
}

// Fetch brings the repository's clone to the remote's base. The forge's token reaches git through its environment alone.
// The error is [gitstore.ErrEmpty] for a repository without a commit.
func (r Repository) Fetch(ctx context.Context, folder runs.Campaign, env configs.Env, notify func(string)) (Clone, error) {
	if r.PR && r.withheld != nil { // the batch would send it
		return Clone{}, r.withheld
	}
	address, err := r.address(ctx, env)
	if err != nil {
		return Clone{}, err
	}
	clone := Clone{OnForge: r.onForge(address)}
	clone.Follower = gitstore.Follower{Dir: r.CloneIn(folder), Address: address, Env: env.List()}
	var noToken error
	if clone.OnForge { // git may get in without a token, and a batch that needs one says so
		var server forge.Forge
		server, noToken = r.connect(ctx, address, env, notify)
		if noToken == nil {
			clone.Env = slices.Concat(clone.Env, server.GitEnv())
		}
	}
	clone.Base, err = clone.Update(ctx, r.Base)
	if err != nil {
		return clone, errors.Join(err, noToken)
	}
	if clone.Base == r.Branch {
		return clone, fmt.Errorf("%s is the repository's default branch; give branch a new name", r.Branch)
	}
	return clone, nil
}

// CheckCommands refuses a command that names a file beside the campaign's as if the repository had it.
// Such a codemod would fail on every item, and a model would be paid for them all.
func (r Repository) CheckCommands(campaignDir, cloneDir string) error {
	isFile := func(dir, name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.Mode().IsRegular()
	}
	words := strings.FieldsFunc(r.Exec+" "+r.Check, func(c rune) bool { return strings.ContainsRune(" \t\n=;&|<()", c) })
	for _, word := range words {
		name := strings.Trim(word, `"'`)
		if filepath.IsLocal(name) && filepath.Ext(name) != "" && isFile(campaignDir, name) && !isFile(cloneDir, name) {
			return fmt.Errorf(`commands run in the repository, which has no %s; for the file beside the campaign's, write "$%s/%s"`, name, DirVariable, path.Clean(name))
		}
	}
	return nil
}

// Republish makes the clone's earlier runs publish as the file now says. A resumed batch keeps what it was told before,
// and so would go on pushing after pr: false, or to a forge_url that the file has lost. Only its split stays.
func (r Repository) Republish(state runs.State, clone Clone) error {
	var now runs.Publication
	if r.PR && clone.OnForge {
		now = runs.Publication{PR: true, Base: clone.Base, Forge: r.Forge, ForgeURL: r.ForgeURL, Title: r.Title}
	}
	for _, run := range state.List() {
		if !runs.SameClone(run.Project, clone.Dir) {
			continue
		}
		settings, err := run.Settings()
		now.Split = settings.Publish.Split
		if err != nil || !settings.Publish.PR || settings.Publish == now { // no batch goes on from a run that cannot be read
			continue
		}
		release, err := run.Hold()
		if err != nil {
			return err
		}
		settings.Publish = now
		err = run.SaveSettings(settings)
		if err := errors.Join(err, release()); err != nil {
			return err
		}
	}
	return nil
}

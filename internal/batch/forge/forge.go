// Package forge opens and follows pull requests on GitHub, GitLab and Gitea.
package forge

import (
	"context"
	"fmt"

	"github.com/muster/muster/orchestrator"
)

// Kind names a family of servers.
type Kind string

// The kinds of forge. Forgejo counts as Gitea.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// The most bytes that every forge takes. A longer title is cut, and a longer body is refused.
const (
	MaxTitle = 250
	MaxBody  = 65000
)

// Pull is a pull request between two branches of one repository. Those from forks are never returned.
type Pull struct {
	Number int
	URL    string
	// Branch is to be merged into Base, and Head is its commit.
	Branch, Base, Head string
	Title, Body        string
	// State is never [orchestrator.PullFailing]; see [Forge.Failing].
	State orchestrator.PullState
}

// Proposal is what a pull request is to say.
type Proposal struct {
	Branch, Base string
	Title, Body  string
}

// Forge is one repository on its server. Its methods keep within the server's rate limits, and wait when they meet one.
type Forge interface {
	Kind() Kind
	// DefaultBranch also shows that the token can reach the repository.
	DefaultBranch(ctx context.Context) (string, error)
	// Pulls returns those of any state whose branch is name or lies below name/, newest first.
	// In a repository with a long history, an old one that is no longer open is found only if its branch is name
	// or among branches.
	Pulls(ctx context.Context, name string, branches ...string) ([]Pull, error)
	// Pull returns one by its number.
	Pull(ctx context.Context, number int) (Pull, error)
	// Open returns the open pull request of the proposal's branch, which it creates if there is none.
	Open(ctx context.Context, p Proposal) (Pull, error)
	// Update sets a pull request's title and body.
	Update(ctx context.Context, number int, p Proposal) (Pull, error)
	// Close closes a pull request without a merge, and says why in a comment.
	Close(ctx context.Context, number int, comment string) error
	// Failing reports whether a check of the pull request's head has failed.
	Failing(ctx context.Context, p Pull) (bool, error)
	// AwaitPush waits until the server's limits allow another push.
	AwaitPush(ctx context.Context) error
	// GitEnv returns the variables with which git reaches the repository over HTTP with the token.
	// They go last in git's environment, and repeat the numbered settings of [Config.Env].
	GitEnv() []string
}

// Config says which repository to reach.
type Config struct {
	// Remote is its git address, in any form that git takes.
	Remote string
	// Kind and URL, the server's web address, are needed where Remote does not tell them.
	Kind Kind
	URL  string
	// Env has the token.
	Env []string
	// Notify, if set, is told of long waits.
	Notify func(string)
}

// Connect works out the server and the token, and sends no request. Its errors say what to set.
func Connect(_ context.Context, c Config) (Forge, error) {
	env := parseEnv(c.Env)
	s, err := locate(c, env)
	if err != nil {
		return nil, err
	}
	t, err := s.token(env)
	if err != nil {
		return nil, err
	}
	r := &repository{server: s, gitEnv: gitEnv(s, t, env), transport: newTransport(s, t, env, c.Notify)}
	switch s.kind {
	case GitHub:
		r.api, err = newGitHub(s, r.transport.client())
	case GitLab:
		r.api, err = newGitLab(s, r.transport.client())
	case Gitea:
		r.api = newGitea(s, r.transport.client())
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.web, err)
	}
	return r, nil
}

// KindOf returns the kind of the server, or "" if nothing tells it. It needs no token.
func KindOf(c Config) Kind {
	s, err := locate(c, parseEnv(c.Env))
	if err != nil {
		kind, _ := ParseKind(string(c.Kind)) // Connect reports a wrong one
		return kind
	}
	return s.kind
}

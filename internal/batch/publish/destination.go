package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// The ways to split a batch, beside a number of items.
const (
	byOwners = "owners"
	byDir    = "dir"
)

// Config says where a batch goes.
type Config struct {
	runs.Publication
	// Branch is the name of the only branch, or the folder of the parts' branches.
	Branch string
	Store  *gitstore.Store
	Env    []string
	// Notify is told of long waits.
	Notify func(string)
}

// Destination is the user's repository, or with pull requests a remote and its forge.
type Destination struct {
	Config
	branches gitstore.Branches
	// forge is nil without pull requests.
	forge forge.Forge
}

// Validate finds the mistakes in p that show without a repository.
func Validate(p runs.Publication, branch string) error {
	size, err := strconv.Atoi(p.Split)
	knownSplit := p.Split == "" || p.Split == byOwners || p.Split == byDir || err == nil && size > 0
	switch {
	case !knownSplit:
		return fmt.Errorf("--split %q: give owners, dir, or a number of items from 1", p.Split)
	case p.Wanted() && branch == "":
		return errors.New("--split and --pr make branches, so the batch needs --branch NAME")
	case !p.PR && p.Remote+p.Base+p.Forge+p.ForgeURL+p.Title != "":
		return errors.New("--remote, --base, --forge, --forge-url and --title are for pull requests; add --pr")
	}
	return nil
}

// Connect finds the destination, and shows that the token reaches it.
func Connect(ctx context.Context, c Config) (*Destination, error) {
	if err := Validate(c.Publication, c.Branch); err != nil {
		return nil, err
	}
	if !c.Store.IsRepository() {
		return nil, fmt.Errorf("--split and --pr make branches, and %s is not a git repository", c.Store.Top())
	}
	d := &Destination{Config: c, branches: c.Store.LocalBranches()}
	if err := d.branches.CheckName(ctx, c.Branch); err != nil {
		return nil, err
	}
	if !c.PR {
		return d, nil
	}
	address, err := gitstore.Address(ctx, c.Store.Top(), cmp.Or(c.Remote, "origin"), c.Env)
	if err != nil {
		return nil, fmt.Errorf("--pr: %w; name the git remote with --remote", err)
	}
	d.forge, err = forge.Connect(ctx, forge.Config{Remote: address, Kind: forge.Kind(c.Forge), URL: c.ForgeURL, Env: c.Env, Notify: c.Notify})
	if err != nil {
		return nil, forgeError(err)
	}
	defaultBranch, err := d.forge.DefaultBranch(ctx)
	if err != nil {
		return nil, forgeError(err)
	}
	d.Base = cmp.Or(c.Base, defaultBranch)
	d.branches = c.Store.RemoteBranches(address, c.Env, d.forge.GitEnv())
	return d, nil
}

// Preflight finds what would keep a batch from the destination, before anything is paid for.
// isPlain reports whether a commit is where muster has left the undivided branch.
func (d *Destination) Preflight(ctx context.Context, isPlain func(commit string) bool) error {
	tips, err := d.branches.List(ctx)
	if err != nil {
		return fmt.Errorf("git cannot read the branches of %s: %w", d.place(), err)
	}
	if !d.PR && isPlain(tips[d.Branch]) {
		delete(tips, d.Branch)
	}
	if err := errors.Join(d.checkNames(tips), d.Store.CheckSigning(ctx)); err != nil || !d.PR {
		return err
	}
	if err := d.branches.CheckPush(ctx); err != nil {
		return fmt.Errorf("git cannot push to %s; give the token or the key the right to write there: %w", d.place(), err)
	}
	return nil
}

// checkNames returns an error if the destination's branches leave no room for the batch's.
func (d *Destination) checkNames(tips map[string]string) error {
	if d.PR && tips[d.Base] == "" {
		return fmt.Errorf("%s has no branch %q; push it, or name another with --base", d.place(), d.Base)
	}
	if d.PR && d.covers(d.Base) {
		return fmt.Errorf("the pull requests are for the branch %q, so give --branch another name", d.Base)
	}
	for name := range tips {
		inTheWay := strings.HasPrefix(name, d.Branch+"/")
		if d.Split != "" {
			inTheWay = name == d.Branch
		}
		if inTheWay || strings.HasPrefix(d.Branch, name+"/") {
			return fmt.Errorf("git cannot have %s beside the branch %q of %s; delete that, or give --branch another name", d.Branches(d.Branch), name, d.place())
		}
	}
	return nil
}

// covers reports whether name is one that a part may have.
func (d *Destination) covers(name string) bool {
	if d.Split != "" {
		return strings.HasPrefix(name, d.Branch+"/")
	}
	return name == d.Branch
}

func (d *Destination) place() string {
	if d.PR {
		return "the remote"
	}
	return "this repository"
}

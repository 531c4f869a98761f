package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
)

// The grants that a submitter's flags ask for.
const (
	grantYes     = "--yes"
	grantBaseURL = "--base-url"
)

// trustFile has a line for each [configs.Grant.ID] that the operator trusts in the batches of a remote.
func (n *Node) trustFile(ref Ref) string {
	return filepath.Join(n.Env.StateDir(), "trust", "cluster-"+digest(ref.Remote))
}

func (n *Node) trusted(ref Ref) []string {
	ids, _ := os.ReadFile(n.trustFile(ref)) // without it nothing is trusted
	return strings.Fields(string(ids))
}

// configure lays what was submitted between this machine's own file and its --config, as far as that is trusted.
func (p *place) configure() (*configs.Config, error) {
	n, dir := p.node, filepath.Join(p.slot.Path, "settings")
	skillDirs, err := p.job.Settings.unpack(dir)
	if err != nil {
		return nil, err
	}
	env, trusted := configs.Env(slices.Clone(n.Env.List())), n.trusted(p.ref)
	if p.job.Run.Model != "" {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "MUSTER_MODEL=") })
	}
	c, err := configs.Load(configs.Sources{Dir: dir, File: n.ConfigFile, Env: env, Trust: n.Trust, Trusted: trusted})
	if err != nil {
		return nil, err
	}
	for name, aliases := range p.job.Settings.Imported {
		if t, ok := c.Agents[name]; ok {
			t.Lenient, t.Aliases = true, aliases
			c.Agents[name] = t
		}
	}
	c.SkillDirs, c.Workspace.Mode, c.Limits.Parallel = append(skillDirs, c.SkillDirs...), "isolated", max(1, n.Parallel)
	c.Limits.Tokens, c.Limits.Cost = p.job.Run.Tokens, p.job.Run.Cost // so that a missing price is found at once
	ask := func(key, value string) {
		g := configs.Grant{Key: key, Value: value, Origin: "the command line:0", ID: digest(key + value)}
		g.Trusted = n.Trust || slices.Contains(trusted, g.ID)
		g.Ignored = !g.Trusted
		c.Grants = append(c.Grants, g)
	}
	if p.job.Run.Yes && !n.Yes {
		ask(grantYes, "approve every command that no rule denies")
	}
	if url := p.job.Run.BaseURL; url != "" {
		ask(grantBaseURL, url+" with $OPENAI_API_KEY")
	}
	return c, nil
}

func granted(c *configs.Config, key string) bool {
	return slices.ContainsFunc(c.Grants, func(g configs.Grant) bool { return g.Key == key && g.Trusted })
}

// Grants returns what a submission asks to be trusted with. With save, this machine
// trusts those values from then on, in any batch from the same remote.
func (n *Node) Grants(ctx context.Context, ref Ref, save bool) (grants []configs.Grant, err error) {
	err = n.with(ctx, ref, func(p *place) error {
		c, err := p.configure()
		if err != nil {
			return err
		}
		if grants = c.Grants; !save {
			return nil
		}
		ids := n.trusted(ref)
		for i, g := range grants {
			ids, grants[i].Trusted, grants[i].Ignored = append(ids, g.ID), true, false
		}
		slices.Sort(ids)
		file := n.trustFile(ref)
		return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(strings.Join(slices.Compact(ids), "\n")+"\n"), 0o600))
	})
	return grants, err
}

// Distrust takes back all that [Node.Grants] has saved.
func (n *Node) Distrust() (err error) {
	files, _ := filepath.Glob(filepath.Join(n.Env.StateDir(), "trust", "cluster-*")) // a state folder that is no pattern has none
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

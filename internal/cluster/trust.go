package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text"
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
func (r *replica) configure() (*configs.Config, error) {
	n := r.node
	chosen := r.job.Run
	dir := filepath.Join(r.slot.Path, "settings")
	if err := r.unseal(r.job.SealedSettings, &r.job.Settings); err != nil {
		return nil, err
	}
	skillDirs, err := r.job.Settings.unpack(dir)
	if err != nil {
		return nil, err
	}
	env := configs.Env(slices.Clone(n.Env.List()))
	if chosen.Model != "" {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "MUSTER_MODEL=") })
	}
	trusted := n.trusted(r.ref)
	c, err := configs.Load(configs.Sources{Dir: dir, File: n.ConfigFile, Env: env, Trust: n.Trust, Trusted: trusted})
	if err != nil {
		return nil, err
	}

	for name, aliases := range r.job.Settings.Imported {
		if t, ok := c.Agents[name]; ok {
			t.Lenient = true
			t.Aliases = aliases
			c.Agents[name] = t
		}
	}
	c.SkillDirs = append(skillDirs, c.SkillDirs...)
	c.Workspace.Mode = "isolated"
	c.Limits.Parallel = max(1, n.Parallel)
	// Each attempt has limits of its own. These are set so that a missing price is found at once.
	c.Limits.Tokens = chosen.Tokens
	c.Limits.Cost = chosen.Cost

	if chosen.Yes && !n.Yes {
		c.Grants = append(c.Grants, n.flagGrant(grantYes, "approve every command that no rule denies", trusted))
	}
	if chosen.BaseURL != "" {
		c.Grants = append(c.Grants, n.flagGrant(grantBaseURL, chosen.BaseURL+" with $OPENAI_API_KEY", trusted))
	}
	return c, nil
}

// flagGrant returns the grant that one of the submitter's flags needs, given the ids of those that are trusted.
func (n *Node) flagGrant(key, value string, trusted []string) configs.Grant {
	g := configs.Grant{Key: key, Value: value, Origin: "the command line:0", ID: digest(key + value)}
	g.Trusted = n.Trust || slices.Contains(trusted, g.ID)
	g.Ignored = !g.Trusted
	return g
}

func granted(c *configs.Config, key string) bool {
	return slices.ContainsFunc(c.Grants, func(g configs.Grant) bool { return g.Key == key && g.Trusted })
}

func (r *replica) trustAdvice() string {
	return fmt.Sprintf("run muster-cluster trust %s there, or start it with --trust", r.ref.Batch)
}

// takeUntrusted returns a notice of the settings that this worker ignores, or "". They stay untrusted, but c
// no longer lists them as ignored, since a session would then give advice that suits only the user's own project.
func (r *replica) takeUntrusted(c *configs.Config) string {
	var keys []string
	for i, g := range c.Grants {
		if !g.Ignored {
			continue
		}
		keys = append(keys, g.Key)
		c.Grants[i].Ignored = false
		if server, ok := strings.CutPrefix(g.Key, "mcp."); ok && c.UnusableMCP[server] != "" {
			c.UnusableMCP[server] = g.Origin + ": the project is not trusted; " + r.trustAdvice()
		}
	}
	if keys == nil {
		return ""
	}
	return fmt.Sprintf("the worker %s ignores %s, for lack of trust; %s", r.node.Name, text.List(keys), r.trustAdvice())
}

// Grants returns what a submission asks to be trusted with. With save, this machine
// trusts those values from then on, in any batch from the same remote.
func (n *Node) Grants(ctx context.Context, ref Ref, save bool) ([]configs.Grant, error) {
	var grants []configs.Grant
	err := n.withReplica(ctx, ref, func(r *replica) error {
		c, err := r.configure()
		if err != nil {
			return err
		}
		grants = c.Grants
		if save {
			return n.trust(ref, grants)
		}
		return nil
	})
	return grants, err
}

// trust adds grants to the remote's trust file, and marks them as trusted.
func (n *Node) trust(ref Ref, grants []configs.Grant) error {
	ids := n.trusted(ref)
	for i, g := range grants {
		ids = append(ids, g.ID)
		grants[i].Trusted = true
		grants[i].Ignored = false
	}
	slices.Sort(ids)
	return writePrivate(n.trustFile(ref), strings.Join(slices.Compact(ids), "\n")+"\n")
}

// Distrust takes back all that [Node.Grants] has saved.
func (n *Node) Distrust() error {
	// The only error is that of a malformed pattern, which matches no file.
	files, _ := filepath.Glob(filepath.Join(n.Env.StateDir(), "trust", "cluster-*"))
	var err error
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
)

func (a *program) trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use: "trust", Short: "Let this project's muster.yaml name providers, run programs and widen the sandbox", Args: cobra.NoArgs,
		Long: `Trust this project's settings as they are now, and list them. Without trust, a project cannot
name a provider, run hooks or a setup command, start MCP servers, allow commands or weaken the
sandbox. A setting that changes needs trust again. muster doctor lists the settings
without trusting them.`,
		RunE: func(*cobra.Command, []string) error {
			if revoke {
				if err := configs.SaveTrust(a.sources(), nil); err != nil {
					return err
				}
				a.printGrants("This project is no longer trusted.", nil)
				return nil
			}
			grants, err := a.trust(func(configs.Grant) bool { return true })
			switch {
			case err != nil:
				return err
			case len(grants) == 0:
				a.printGrants("Nothing in this project's settings needs trust.", nil)
			default:
				a.printGrants("Trusted, until they change:", grants)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")
	return cmd
}

// trust records the user's trust in the chosen grants, and returns all of them.
func (a *program) trust(chosen func(configs.Grant) bool) ([]configs.Grant, error) {
	src := configs.Sources{Dir: a.dir, Env: a.Env}
	config, err := configs.Load(src)
	if err != nil {
		return nil, err
	}
	for i, grant := range config.Grants {
		if chosen(grant) {
			config.Grants[i].Trusted, config.Grants[i].Ignored = true, false
		}
	}
	return config.Grants, configs.SaveTrust(src, config.Grants)
}

func (a *program) printGrants(heading string, grants []configs.Grant) {
	if a.wantsJSON() {
		a.printJSON(append([]configs.Grant{}, grants...))
		return
	}
	a.printf("%s\n%s", heading, listGrants(grants))
}

func listGrants(grants []configs.Grant) string {
	var b strings.Builder
	for _, g := range grants {
		fmt.Fprintf(&b, "  %s: %s\n", inFull(g.Key), strings.ReplaceAll(inFull(g.Value), "\n", "\n      "))
	}
	return b.String()
}

// loadAsking is loadConfig for a run. On a terminal, it first asks about what has no answer yet.
func (a *program) loadAsking(ctx context.Context) (*configs.Config, error) {
	config, err := a.loadConfig()
	if err != nil || !a.interactive() || !slices.ContainsFunc(config.Ignored(), func(g configs.Grant) bool { return !g.Declined }) {
		return config, err
	}
	open := slices.DeleteFunc(slices.Clone(config.Grants), func(g configs.Grant) bool { return g.Trusted })
	answer, err := a.terminal().ask(ctx, "This project's own settings ask for more than a stranger's should have:\n"+listGrants(open)+"Trust them? [y/N] ")
	if err != nil {
		return nil, err
	}
	for i := range config.Grants {
		g := &config.Grants[i]
		g.Trusted, g.Declined = g.Trusted || answer == "y" || answer == "yes", true
	}
	if err := configs.SaveTrust(a.sources(), config.Grants); err != nil {
		return nil, err
	}
	return a.loadConfig()
}

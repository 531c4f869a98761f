package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
)

func newTrustCommand(inv *Invocation) *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this project's muster.yaml name providers, run programs and widen the sandbox",
		Long: `Trust this project's settings as they are now, and list them. Without trust, a project cannot
name a provider, run hooks or a setup command, start MCP servers or outside agents, allow commands
or weaken the sandbox. A setting that changes needs trust again. muster doctor lists the settings
without trusting them.`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")
	cmd.RunE = func(*cobra.Command, []string) error {
		if revoke {
			if err := configs.SaveTrust(inv.sources(), nil); err != nil {
				return err
			}
			PrintGrants(inv, "This project is no longer trusted.", nil)
			return nil
		}
		grants, err := trustGrants(inv, func(configs.Grant) bool { return true })
		if err != nil {
			return err
		}
		heading := "Trusted, until they change:"
		if len(grants) == 0 {
			heading = "Nothing in this project's settings needs trust."
		}
		PrintGrants(inv, heading, grants)
		return nil
	}
	return cmd
}

// trustGrants records the user's trust in the chosen grants, and returns all of the project's.
func trustGrants(inv *Invocation, chosen func(configs.Grant) bool) ([]configs.Grant, error) {
	sources := configs.Sources{Dir: inv.Dir, Env: inv.Env}
	config, err := configs.Load(sources)
	if err != nil {
		return nil, err
	}
	for i, grant := range config.Grants {
		if chosen(grant) {
			config.Grants[i].Trusted = true
			config.Grants[i].Ignored = false
		}
	}
	return config.Grants, configs.SaveTrust(sources, config.Grants)
}

// PrintGrants lists settings that need trust on standard output. The JSON has no heading.
func PrintGrants(inv *Invocation, heading string, grants []configs.Grant) {
	inv.PrintJSON(neverNil(grants))
	inv.PrintText("%s\n%s", heading, listGrants(grants))
}

func listGrants(grants []configs.Grant) string {
	var b strings.Builder
	for _, g := range grants {
		fmt.Fprintf(&b, "  %s: %s\n", quoteIfUnprintable(g.Key), indent(quoteIfUnprintable(g.Value), "      "))
	}
	return b.String()
}

// loadAskingForTrust loads the settings for a run. On a terminal, it first asks whether
// to trust the project, if that has a setting which the user has not been asked about.
func loadAskingForTrust(ctx context.Context, inv *Invocation, sources configs.Sources) (*configs.Config, error) {
	config, err := configs.Load(sources)
	if err != nil {
		return nil, err
	}
	untrusted := grantsToAskAbout(config)
	if len(untrusted) == 0 || !inv.interactive() {
		return config, nil
	}
	question := trustHeading + "\n" + listGrants(untrusted) + "Trust them? [y/N] "
	answer, err := inv.asker.read(ctx, question)
	if err != nil {
		return nil, err
	}
	yes := strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	if err := saveTrustAnswer(sources, config, yes); err != nil {
		return nil, err
	}
	return configs.Load(sources)
}

const trustHeading = "This project's own settings ask for more than a stranger's should have:"

// grantsToAskAbout returns the settings that lack trust, or none if the user has been asked about them all.
func grantsToAskAbout(config *configs.Config) []configs.Grant {
	if !slices.ContainsFunc(config.Ignored(), func(g configs.Grant) bool { return !g.Declined }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(config.Grants), func(g configs.Grant) bool { return g.Trusted })
}

func saveTrustAnswer(sources configs.Sources, config *configs.Config, yes bool) error {
	for i := range config.Grants {
		grant := &config.Grants[i]
		grant.Trusted = grant.Trusted || yes
		grant.Declined = true // so that the question is not asked again
	}
	return configs.SaveTrust(sources, config.Grants)
}

package cli

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/mcpclient"
)

const signInHelp = `Sign in at this address:

%s

If your browser is on another machine, it ends on a page that does not load. Paste that page's address here.
`

func newMCPLoginCommand(inv *Invocation) *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to an MCP server with OAuth",
		Long: `Sign in to one of the MCP servers in your settings. muster stores the tokens for that server's
url, and renews them during runs. Over SSH, open the address yourself and paste the one that it leads to.`,
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := openForSignIn(inv, args[0])
		if err != nil {
			return err
		}
		visit := func(address string) {
			fmt.Fprintf(inv.Stderr, signInHelp, text.Printable(address))
			if !noBrowser {
				openBrowser(inv.Env, address)
			}
		}
		tools, err := project.Login(cmd.Context(), args[0], mcpclient.User{Visit: visit, Input: inv.Stdin, Notify: inv.Note})
		if err != nil {
			return Failed(err)
		}
		inv.PrintJSON(map[string]any{"server": args[0], "signed_in": true, "tools": tools})
		inv.PrintText("Signed in to %s, which offers %s.\n", args[0], text.Count(tools, "tool"))
		return nil
	}
	return cmd
}

func newMCPLogoutCommand(inv *Invocation) *cobra.Command {
	return &cobra.Command{
		Use:               "logout NAME",
		Short:             "Sign out of an MCP server, and remove its tokens",
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := openForSignIn(inv, args[0])
			if err != nil {
				return err
			}
			removed, err := project.Logout(cmd.Context(), args[0], inv.Note)
			if err != nil {
				return Failed(err)
			}
			inv.PrintJSON(map[string]any{"server": args[0], "signed_in": false})
			if removed {
				inv.PrintText("Signed out of %s.\n", args[0])
			} else {
				inv.PrintText("You were not signed in to %s.\n", args[0])
			}
			return nil
		},
	}
}

func openForSignIn(inv *Invocation, server string) (*app.Project, error) {
	project, err := inv.openProject()
	if err != nil {
		return nil, err
	}
	return project, project.CheckSignInName(server)
}

// openBrowser shows a web address, if the user is at this machine's screen. It may fail, since they also have it in print.
func openBrowser(env configs.Env, address string) {
	words := strings.Fields(env.Get("BROWSER"))
	switch {
	case len(words) > 0:
	case env.Get("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		words = []string{"open"}
	case runtime.GOOS == "windows":
		words = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case env.Get("DISPLAY") != "" || env.Get("WAYLAND_DISPLAY") != "":
		words = []string{"xdg-open"}
	default:
		return
	}
	browser := exec.Command(words[0], append(words[1:], address)...)
	browser.Env = env.List()
	go func() { _ = browser.Run() }() // it may stay open long after muster
}

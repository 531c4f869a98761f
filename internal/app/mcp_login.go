package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/tools/mcpclient"
)

// Login has the user sign in to an MCP server, and returns how many tools it then offers.
func (p *Project) Login(ctx context.Context, name string, user mcpclient.User) (tools int, err error) {
	if unset := p.unsetVariables(name); unset != "" {
		user.Notify(unset)
	}
	client := mcpclient.NewClient(p.endpoint(name))
	defer client.Close()
	if err := client.Login(ctx, user); err != nil {
		return 0, err
	}
	offered, err := client.Tools(ctx)
	if err != nil {
		return 0, fmt.Errorf("you are signed in, but %w", err)
	}
	return len(offered), nil
}

// Logout removes the user's sign-in to an MCP server, and reports whether there was one.
func (p *Project) Logout(ctx context.Context, name string, notify func(string)) (bool, error) {
	client := mcpclient.NewClient(p.endpoint(name))
	defer client.Close()
	return client.Logout(ctx, notify)
}

// CheckSignInName returns an error unless name is that of a usable MCP server at a URL.
func (p *Project) CheckSignInName(name string) error {
	if !slices.Contains(p.reached("mcp__*"), name) {
		return errors.New(p.whyUnreached("mcp__" + name + "__*"))
	}
	if p.opts.Config.MCP[name].URL == "" {
		return fmt.Errorf("the MCP server %s is a command, so it has no sign-in; give it its key under env", name)
	}
	return nil
}

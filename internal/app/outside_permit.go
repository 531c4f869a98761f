package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/protocol/acpclient"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/text"
)

// permit answers a program's request by the rules that hold for muster's own tools.
func (o *outsider) permit(ctx context.Context, action acpclient.Action) (allowed bool, reason string) {
	if err := o.judge(ctx, action); err != nil {
		return false, err.Error()
	}
	return true, ""
}

func (o *outsider) judge(ctx context.Context, action acpclient.Action) error {
	if action.Kind == "execute" && commands.Known(o.seat.Type).TitleIsCommand {
		action.Command = cmp.Or(action.Command, action.RawTitle)
	}
	// Codex asks for the network with the kind execute.
	if action.Kind == "fetch" || action.Kind == "execute" && action.URL != "" {
		if err := o.judgeFetch(action.URL); err != nil {
			return err
		}
	}
	if err := o.judgePaths(action); err != nil {
		return err
	}
	switch {
	case action.Kind == "execute" || action.Command != "":
		return o.judgeCommand(ctx, action.Command)
	case action.Kind == "other" && !o.project.commands.Confined():
		return o.gate.Ask(ctx, permit.Question{Agent: o.seat.Agent, Command: cmp.Or(action.RawTitle, action.Title), Reason: "there is no sandbox"})
	}
	return nil
}

func (o *outsider) judgePaths(action acpclient.Action) error {
	switch action.Kind {
	case "execute": // its paths are folders to run in
		return nil
	case "edit", "delete", "move":
		return o.judgeChange(action.Paths)
	default:
		return o.judgeRead(action.Paths)
	}
}

func (o *outsider) judgeCommand(ctx context.Context, command string) error {
	seat := o.seat
	if !seat.Type.Has("bash") {
		return errors.New("you may not run commands")
	}
	if command != "" {
		return o.project.approve(ctx, o.gate, seat, command)
	}
	rules := o.project.opts.Config.Permissions
	hasRules := len(rules.Ask)+len(rules.Deny)+len(seat.Type.Deny) > 0 || !slices.Contains(seat.Type.Tools, "bash")
	if hasRules || !o.project.commands.Confined() {
		return errors.New("the request did not say which command it is for, so it cannot be checked against your rules")
	}
	return nil
}

func (o *outsider) judgeChange(paths []string) error {
	if !o.writes() {
		return errors.New("you may not change files; describe the change")
	}
	t := o.seat.Type
	for _, path := range paths {
		name := filepath.ToSlash(path)
		switch {
		case !filepath.IsLocal(path):
			return fmt.Errorf("%s is outside the project", name)
		case slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git"):
			return fmt.Errorf("%s is git's own", name)
		case o.hides(name) && !o.project.commands.MayCreate(name):
			return fmt.Errorf("%s is private", name)
		case !t.InScope(name):
			return fmt.Errorf("%s is outside your scope, which is %s", name, text.List(t.Scope))
		}
	}
	return nil
}

func (o *outsider) judgeRead(paths []string) error {
	policy := o.project.commands
	for _, path := range paths {
		isGiven := slices.ContainsFunc(o.readable(), func(dir string) bool { return dir != "" && private.Within(path, dir) })
		switch {
		case isGiven:
		case filepath.IsLocal(path) && o.hides(filepath.ToSlash(path)), filepath.IsAbs(path) && policy.Conceals(path):
			return fmt.Errorf("%s is private", path)
		case !filepath.IsLocal(path) && !policy.Confined():
			return fmt.Errorf("%s is outside the project", path)
		}
	}
	return nil
}

func (o *outsider) hides(name string) bool {
	return o.project.commands.HidesFrom(o.seat.Dir, o.readable)(name, false)
}

// judgeFetch also refuses a search of the web, which has no address: the provider would make it, past the sandbox.
func (o *outsider) judgeFetch(address string) error {
	t := o.seat.Type
	if commands.HasNetwork(t) {
		return nil
	}
	hosts := o.project.commands.OutsideHosts(t)
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return errors.New("you may fetch only addresses at " + cmp.Or(hosts.String(), "no host"))
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])) // 0 is no listed port
	if !hosts.Allows(u.Hostname(), port) {
		return fmt.Errorf("%s is not in `%s`", u.Host, hosts.Setting)
	}
	return nil
}

package lockfiles

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
)

// Installation is what a freshly filled checkout needs besides the user's own packages.
type Installation struct {
	// Key differs between any two trees that need different packages. It is "" if this one needs none.
	Key      string
	checkout *Checkout
	// changed are the projects that differ from the user's, and missing the others that are wanted.
	changed, missing []*project
}

// Plan returns the installation for a checkout that holds files. It leaves the projects that differ from
// Accepted to [Checkout.Resolve]. With missing, it also covers the projects that are as the user has them.
func (c *Checkout) Plan(files Files, missing bool) Installation {
	plan := Installation{checkout: c}
	users := c.Users.projects()
	accepted := c.Accepted.projects()
	var key []string
	for _, p := range files.projects() {
		if p.tool == nil {
			continue
		}
		// Even where there is nothing to install, a key keeps a setup command away from what a worker wrote.
		if slices.ContainsFunc(p.names(), func(name string) bool { return files[name] != c.Users[name] }) {
			key = append(key, p.root)
		}
		was := find(users, p.root)
		hidesRemoved := p.tool.overlay && was != nil && !was.isEmpty()
		switch state := p.state(); {
		case p.invalid != nil || p.isEmpty() && !hidesRemoved:
		case state != find(accepted, p.root).state():
			key = append(key, "unresolved")
		case state != was.state():
			plan.changed = append(plan.changed, p)
			key = append(key, p.root, state)
		case missing && c.mayBeMissing(p):
			plan.missing = append(plan.missing, p)
			key = append(key, p.root, state)
		}
	}
	if len(key) > 0 {
		plan.Key = digest(key...)
	}
	return plan
}

// mayBeMissing reports whether the checks of the user's project may need the packages of p.
func (c *Checkout) mayBeMissing(p *project) bool {
	up := relative(c.Prefix, p.dir())
	encloses := strings.Trim(up, "./") == ""
	inside := !strings.HasPrefix(up, "../")
	return !p.tool.overlay && (encloses || inside && p.lockfile != "")
}

// IsEmpty reports whether there is nothing to install.
func (plan Installation) IsEmpty() bool { return len(plan.changed)+len(plan.missing) == 0 }

// Run installs from the lockfiles, and changes none of them. It returns a failure if one does not
// match its manifests. For a project that is as the user has it, a failure is only a notice.
func (plan Installation) Run(ctx context.Context) (string, error) {
	c := plan.checkout
	disk, err := os.OpenRoot(c.Top)
	if err != nil {
		return "", err
	}
	defer disk.Close()
	if err := c.pruneOverlays(plan.changed); err != nil || plan.IsEmpty() {
		return "", err
	}
	files, err := c.load(ctx) // the checkout also has ignored settings
	if err != nil {
		return "", err
	}
	users := c.Users.projects()
	onDisk := files.projects()
	for _, planned := range slices.Concat(plan.changed, plan.missing) {
		p := find(onDisk, planned.root)
		if p == nil || p.tool == nil {
			continue
		}
		s := &step{project: p, checkout: c, disk: disk, all: onDisk, users: find(users, p.root), accepted: planned}
		err := s.approveAll(ctx, users)
		if err == nil {
			err = errors.Join(s.do(ctx, p.tool.install), s.restore())
		}
		problem, failed := errors.AsType[failure](err)
		report := "The dependencies of " + relative(c.Prefix, p.root) + " could not be installed. " + string(problem)
		switch {
		case failed && slices.Contains(plan.missing, planned):
			c.Notify(report)
		case failed:
			return report, ctx.Err()
		case err != nil:
			return "", err
		}
	}
	return "", nil
}

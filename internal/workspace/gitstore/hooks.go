package gitstore

import (
	"context"
	"os"
	"slices"
	"strings"
)

// hookless are the commands that muster runs often, and for which git has no hook.
var hookless = []string{
	"cat-file", "check-attr", "check-ignore", "commit-tree", "config", "diff-files", "diff-tree", "for-each-ref",
	"log", "ls-files", "ls-tree", "rev-list", "rev-parse",
}

// withoutHooks returns g with the hooks turned off that its configuration defines. core.hooksPath does not reach
// those, and not every git that has them can turn them off by event, so each is named.
func (g git) withoutHooks(ctx context.Context, command string) (git, error) {
	ownConfiguration := lookup(g.env, "GIT_AUTHOR_EMAIL") == ownEmail && lookup(g.env, "GIT_CONFIG_GLOBAL") == os.DevNull
	if slices.Contains(hookless, command) || ownConfiguration {
		return g, nil
	}
	out, _, err := g.input("").output(ctx, "config", "-z", "--name-only", "--get-regexp", `^hook\..*\.(command|event)$`)
	if err != nil && !isExitOne(err) {
		return g, err
	}
	for _, key := range fields(out) {
		name := key[:strings.LastIndex(key, ".")]
		// Unlike -c, this copes with a name that holds an equals sign.
		g.flags = slices.Concat(g.flags, []string{"--config-env=" + name + ".enabled=MUSTER_FALSE"})
	}
	return g.with("MUSTER_FALSE=false"), nil
}

//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestGroupsStayTogetherWhenFilesComeAndGo(t *testing.T) {
	t.Parallel()
	m := newMigration(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("done")
		}
		group, _, _ := strings.Cut(strings.TrimPrefix(r.Task(), "In "), " go")
		return s.Use(s.Bash("for f in " + strings.ReplaceAll(group, ",", "") + "; do echo new >$f; done"))
	}, oldFiles("b", "c", "d", "e", "f"))
	batch := []string{"batch", "In {item} go on", "--grep", "^old", "--group", "2", "--branch", "modern", "--resume", "--yes"}
	m.step(0, "b d f", batch...)
	m.step(0, "", "resume", "--drop", "d")
	m.commit(oldFiles("a"))
	m.step(0, "a", batch...)
	m.wantBranch("a b c f")
	m.step(0, "", batch...)
	m.commit(fixture.Files{"b": "mine\n"})
	m.step(0, "c", batch...)
	m.wantBranch("a c f")
}

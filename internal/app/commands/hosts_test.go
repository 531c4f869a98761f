package commands

import (
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAStrangersCheckGetsNoneOfTheUsersHosts(t *testing.T) {
	const own = "verify: {command: make}\n"
	for name, c := range map[string]struct {
		project, flag string
		trust, want   bool
	}{
		"detected":                {},
		"not trusted":             {project: own},
		"rules, not trusted":      {project: "verify: {rules: [{paths: [a], command: make}]}"},
		"trusted":                 {project: own, trust: true, want: true},
		"the user's":              {project: own, flag: own, want: true},
		"detected, with own list": {project: "sandbox: {hosts: [b.test]}", trust: true, want: true},
		"with an untrusted list":  {project: own + "sandbox: {hosts: [b.test]}"},
	} {
		p := Policy{Dir: fixture.Dir(t, fixture.Files{"go.mod": "module m\n", "m.go": "package m\n", "muster.yaml": c.project}), Env: fixture.Env(t.TempDir())}
		fixture.Write(t, p.Env.ConfigDir(), fixture.Files{"config.yaml": "sandbox: {hosts: [a.test]}"})
		var err error
		p.Config, err = configs.Load(configs.Sources{Dir: p.Dir, Env: p.Env, Trust: c.trust})
		if err == nil {
			err = p.Config.Merge("--verify", c.flag)
		}
		if err != nil {
			t.Fatal(err)
		}
		p = p.WithDetected("")
		if got := p.hostsFor(p.verifyRights()) != nil; got != c.want {
			t.Errorf("%s: hosts: %t", name, got)
		}
	}
}

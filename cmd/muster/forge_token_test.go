//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const forgeSecret = "c0ffee7d1e9b42a8"

func TestNoCommandGetsAForgesToken(t *testing.T) {
	t.Parallel()
	for _, passed := range []string{"'GI*', 'GH_*'", "GITEA_TOKEN"} {
		out := fixture.Dir(t, nil)
		dump := func(name string) string { return "env >" + filepath.Join(out, name) }
		server := fixture.Server(t, s.Parts{"In a": {s.Use(s.Bash(dump("bash")), s.Bash("cat "+out+"/known"), s.Edit("a", "old", "new")), s.Say("done")}}.Play)
		p := command(t, server, oldFiles("a"), "batch", modernise, "--grep", "^old", "--agent", "asker",
			"--exec", dump("exec"), "--check", dump("check"), "--verify", dump("verify")+"; cat a")
		p.settings(fmt.Sprintf(`
sandbox: {writable: [%q], env: [%s]}
workspace: {setup: %q}
hooks: {after_tool: [{tools: [edit], command: %q}]}
mcp: {docs: {command: sh, args: [-c, %q]}}`, out, passed, dump("setup"), dump("hook"),
			fmt.Sprint(dump("mcp"), "; exec ", os.Args[0], " ", mcptest.Flag, " plain ", out, "/pids")))
		fixture.Write(t, p.home(), fixture.Files{".claude/agents/asker.md": "---\nname: asker\ndescription: Asks.\ntools: Read, Edit, Bash, mcp__docs__echo\n---\nAsk."})
		var known strings.Builder
		known.WriteString("visible")
		for i, name := range strings.Fields("GITEA_TOKEN GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITLAB_TOKEN FORGEJO_TOKEN") {
			p.Env = append(p.Env, fmt.Sprint(name, "=", i, forgeSecret))
			fmt.Fprint(&known, " ", i, forgeSecret)
		}
		fixture.Write(t, out, fixture.Files{"known": known.String()})
		p.exits(0)

		want := strings.Count(passed, "GITEA_TOKEN")
		for name := range strings.FieldsSeq("bash exec check verify setup hook mcp") {
			env := fixture.Read(out, name)
			if !strings.Contains(env, "PATH=") || strings.Count(env, forgeSecret) != want {
				t.Errorf("with %s passed, %s got:\n%s", passed, name, env)
			}
		}
		heard := strings.Join(results(server, "In a"), "\n")
		fixture.Contains(t, heard, "visible")
		fixture.Lacks(t, heard+p.stdout.String()+p.stderr.String(), forgeSecret)
	}
}

func TestTheSandboxHidesAForgesStoredTokens(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	if !sandbox.Probe().Mounts {
		t.Skip("the sandbox cannot replace files here")
	}
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + forgeSecret))
	header := "[http \"https://example.test/\"]\n\textraheader = AUTHORIZATION: basic " + basic + "\n"
	login := "hosts:\n  example.test:\n    token: " + forgeSecret + "\n"
	for mode, leaks := range map[string]bool{"on": false, "off": true} {
		home := fixture.Dir(t, nil)
		project := fixture.Repo(t, oldFiles("a"))
		files := fixture.Files{"temp/git-credentials-1.config": header, "temp/git-credentials-2.config": header, "included": header, "job/.git/config": header}
		for name := range strings.FieldsSeq(".config/gh/hosts.yml .config/glab-cli/config.yml .config/tea/config.yml .tea/tea.yml gh/hosts.yml glab/config.yml") {
			files[name] = login
		}
		fixture.Write(t, home, files)
		fixture.Write(t, project, fixture.Files{".git/glab-cli/config.yml": login})
		fixture.Git(t, project, "config", "remote.origin.url", "https://job:"+forgeSecret+"@example.test/a/b.git")
		fixture.Git(t, project, "config", "includeIf.gitdir:"+project+"/.git.path", home+"/temp/git-credentials-1.config")
		fixture.Git(t, project, "config", "include.path", home+"/included")
		paths := []string{project + "/.git/config", project + "/.git/glab-cli/config.yml"}
		for name := range files {
			paths = append(paths, filepath.Join(home, name))
		}
		// The names of the files that have the token cannot be redacted, as the token itself would be.
		search := fmt.Sprintf("git status -s && echo works; grep -sl -e %s -e %s %s", forgeSecret[2:12], basic[24:36], strings.Join(paths, " "))
		server := fixture.Server(t, s.Parts{"In a": {s.Use(s.Bash(search), s.Bash("cat "+strings.Join(paths, " ")), s.Edit("a", "old", "new")), s.Say("done")}}.Play)
		p := command(t, server, nil, "batch", modernise, "--grep", "^old")
		p.Dir = project
		p.Env[1] = "HOME=" + home
		p.Env = append(p.Env, "RUNNER_TEMP="+home+"/temp", "GITHUB_WORKSPACE="+home+"/job", "GH_CONFIG_DIR="+home+"/gh", "GLAB_CONFIG_DIR="+home+"/glab")
		if mode == "off" {
			p.settings("sandbox: {mode: 'off'}\npermissions: {allow: ['git status *', 'echo *', 'grep *', 'cat *']}")
		}
		p.exits(0)

		heard := results(server, "In a")
		fixture.Contains(t, heard[0], "works")
		fixture.Contains(t, heard[1], "example.test")
		fixture.Lacks(t, heard[1], forgeSecret, basic)
		for _, path := range paths {
			if strings.Contains(heard[0], path) != leaks {
				t.Errorf("with the sandbox %s, whether %s has its token is wrong:\n%s", mode, path, heard[0])
			}
		}
	}
}

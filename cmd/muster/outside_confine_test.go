//go:build unix

package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func init() { acptest.ServeIfAsked() }

func TestAnOutsideAgentsProcessesEndWhenMusterIsKilled(t *testing.T) {
	if !sandbox.Probe().Mounts {
		t.Skip("a process that leaves its group may outlive muster here")
	}
	// The pipe ends when its last writer has gone.
	shared := t.TempDir()
	pipe := filepath.Join(shared, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	script := acptest.Script{Turns: []acptest.Turn{{Steps: []acptest.Step{{Run: "setsid sleep 600 > " + pipe}}}}}
	settings, err := json.Marshal(s.Args{"sandbox": s.Args{"writable": []string{shared}}, "agents": s.Args{"guest": s.Args{"description": "d", "command": script.Command()}}})
	if err != nil {
		t.Fatal(err)
	}
	p := command(t, fixture.Server(t, s.Parts{}.Play), fixture.Files{"muster.yaml": string(settings)}, "run", "--trust", "--agent", "guest", "GO").start()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		reader, err := os.Open(pipe)
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = reader.Close() }()
		_ = p.Process.Kill()               // exits checks that
		_, _ = io.Copy(io.Discard, reader) // any end will do
	}()
	fixture.Await(t, ended)
	p.exits(-1)
}

func TestTheDoctorFindsOutsideAgents(t *testing.T) {
	programs := t.TempDir()
	for _, name := range []string{"opencode", "gemini", "claude"} {
		if err := os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const settings = "agents: {mine: {description: d, command: [gemini, --acp]}, lost: {description: d, command: [nowhere]}}\n"
	p := command(t, fixture.Server(t, s.Parts{}.Play), fixture.Files{"muster.yaml": settings}, "doctor", "--offline", "--trust")
	p.Env = append(p.Env, "PATH="+programs)
	report := p.exits(1).stdout.String()
	fixture.Contains(t, report, "opencode is installed", "config.yaml", "command: [opencode, acp]", "npm install -g @agentclientprotocol/claude-agent-acp",
		`lost cannot start: there is no program "nowhere"`, "mine ")
	fixture.Lacks(t, report, "Gemini CLI is installed", "Codex")
}

//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/registry"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAWorkerOnAnotherMachineAddsADependency(t *testing.T) {
	t.Parallel()
	files := fixture.Files{"go.mod": "module mine\n\ngo 1.21\n", "mine.go": "package mine\n"}
	r := newRig(t, files, s.Parts{"Update go.mod": {
		s.Use(s.Edit("go.mod", "go 1.21\n", "go 1.21\n\nrequire example.test/greet latest\n"), s.Write("greet.go", "package mine\n\nimport _ \"example.test/greet\"\n")),
		s.Say("added"),
	}}.Play)
	home := t.TempDir()
	env := append(r.withModel(home), "GOPROXY="+registry.Start(t).URL+"/go", "GOSUMDB=off", "GOFLAGS=-modcacherw")
	r.start("muster-cluster", home, env, "worker", "--queue", r.queue, "--trust")

	result := r.do("batch", "Update {item}", "--files", "go.mod", "--verify", "go build ./...").exits(0).result()
	fixture.Contains(t, fixture.Read(r.project, "go.sum"), "example.test/greet v1.2.0", "example.test/word v1.2.0")
	if len(result.Dependencies) != 1 || result.Verify != "passed" {
		t.Errorf("the verdict is %s, and the dependencies are %v", result.Verify, result.Dependencies)
	}
}

//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestEditorReplacesOnlyAJournalWithoutRecords(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Say("Hello.")}}.Play)
	dir := fixture.Dir(t, nil)
	env := editorEnv(t, server)
	e := startEditor(t, env)
	id := e.open(dir)
	folder := filepath.Join(configs.Env(env).StateDir(), "runs", string(id))
	e.check(os.MkdirAll(folder, 0o700))

	const damaged = "{damaged\n{\"seq\":2}\n"
	e.check(os.WriteFile(filepath.Join(folder, runs.JournalFile), []byte(damaged), 0o600))
	e.check(e.load(id, dir))
	_, err := e.prompt(id, "HI")
	e.fails(err, "damaged")
	wantFile(t, folder, runs.JournalFile, damaged)

	e.check(os.WriteFile(filepath.Join(folder, runs.JournalFile), []byte("{cut"), 0o600))
	fixture.Contains(t, e.say(id, "HI"), "Hello.")
}

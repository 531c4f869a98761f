package cleanup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestOnlyTheBatchesThatAreStillInUseStay(t *testing.T) {
	state := runs.State(t.TempDir())
	campaign := state.Campaign("nightly")
	fixture.Write(t, string(campaign), fixture.Files{"campaign.json": "{}"})
	clone := campaign.Clone("key", "name")
	project := t.TempDir()
	for _, r := range []struct {
		id, first, project string
		number, age, idle  int
	}{
		{"clone-replaced", "clone-replaced", clone, 0, 50, 50},
		{"clone-last", "clone-replaced", clone, 1, 40, 40},
		{"replaced", "replaced", project, 0, 50, 0},
		{"resumed", "replaced", project, 1, 40, 1},
		{"forgotten", "forgotten", project, 0, 40, 40},
	} {
		run, release, err := state.CreateAs(r.project, r.id)
		if err != nil {
			t.Fatal(err)
		}
		started := time.Now().Add(-time.Duration(r.age) * day).Format(time.RFC3339)
		fixture.Write(t, run.Dir, fixture.Files{runs.JournalFile: fmt.Sprintf(`{"time":%q,"run":{"dir":%q}}`+"\n", started, r.project)})
		used := time.Now().Add(-time.Duration(r.idle) * day)
		err = errors.Join(
			run.SaveBatch(runs.Batch{}),
			run.SaveSettings(runs.Settings{Branch: "modern"}),
			run.SaveSeries(runs.Series{First: r.first, Number: r.number}),
			os.Chtimes(filepath.Join(run.Dir, runs.JournalFile), used, used),
			release(),
		)
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Clean(t.Context(), state, []string{"HOME=" + t.TempDir(), "XDG_CACHE_HOME=" + t.TempDir()}, routine); err != nil {
		t.Fatal(err)
	}
	var left []string
	for _, run := range state.List() {
		left = append(left, run.ID)
	}
	slices.Sort(left)
	if want := []string{"clone-last", "resumed"}; !slices.Equal(left, want) {
		t.Errorf("%q are left, want %q", left, want)
	}
}

package hub

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/files/ondisk"
)

func shout(_ context.Context, dir string, w io.Writer, _ func(done, total int64)) error {
	source, err := os.ReadFile(filepath.Join(dir, "weights"))
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, strings.ToUpper(string(source)))
	return err
}

func TestMakeKeepsTheDownloadUntilItIsConverted(t *testing.T) {
	h, c := newFakeHub(t)
	h.put("weights", "numbers")
	var sourceDir string
	recipe := Recipe{Repo: "o/r", Sources: []string{"weights"}, File: "made.gguf"}
	recipe.Convert = func(_ context.Context, dir string, w io.Writer, _ func(done, total int64)) error {
		sourceDir = dir
		_, _ = io.WriteString(w, "half")
		return errors.New("the disk is full")
	}
	_, err := c.Make(t.Context(), recipe)
	wantError(t, err, "convert o/r", "the disk is full")

	recipe.Convert = shout
	for range 2 {
		path, err := c.Make(t.Context(), recipe)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != "NUMBERS" {
			t.Errorf("the model is %q", got)
		}
	}
	h.wantRanges(t, "")
	if ondisk.Exists(sourceDir) {
		t.Error("the sources were kept")
	}
}

func TestMakeNamesASourceThatIsGone(t *testing.T) {
	_, c := newFakeHub(t)
	_, err := c.Make(t.Context(), Recipe{Repo: "o/r", Sources: []string{"weights"}, File: "made.gguf", Convert: shout})
	wantError(t, err, "no longer has weights")
}

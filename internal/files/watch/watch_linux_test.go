package watch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestEventsTellAnOpeningFromAChange(t *testing.T) {
	dir := t.TempDir()
	w, err := New(dir)
	if err != nil {
		t.Skip("this system cannot watch files:", err)
	}
	defer w.Close()
	file := filepath.Join(dir, "a")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	id, err := w.AddFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		script string
		want   []Event
	}{
		{"true", nil},
		{": <a", []Event{{ID: id, OnlyOpened: true}}},
		{"echo >a", []Event{{ID: id}}},
		{"ln a b", []Event{{ID: id}}},
		{"rm a b", []Event{{ID: id, Gone: true}}},
	} {
		_, _ = os.ReadFile(file) // which is not reported
		cmd := exec.CommandContext(t.Context(), "sh", "-c", step.script)
		cmd.Dir = dir
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		got, err := w.Events()
		if err != nil || !slices.Equal(got, step.want) {
			t.Errorf("%s: got %v, %v, want %v", step.script, got, err, step.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(make([]byte, 24))
	f.Add(append([]byte{52, 24: 1, 36: 8}, make([]byte, 15)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := parse(data, -1)
		if err != nil && events != nil || len(events) > len(data)/handleAt {
			t.Errorf("got %v, %v", events, err)
		}
	})
}

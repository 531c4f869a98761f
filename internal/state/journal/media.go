package journal

import (
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// mediaFolder, beside the journal, holds the images and PDFs of its messages. Each is named by its hash.
const mediaFolder = "media"

func mediaPath(dir string, file *workers.Media) string {
	return filepath.Join(dir, mediaFolder, filepath.Base(file.SHA256))
}

// mediaOf returns the files in e's messages.
func mediaOf(e orchestrator.Event) (files []*workers.Media) {
	var messages []workers.Message
	switch {
	case e.Message != nil:
		messages = []workers.Message{*e.Message}
	case e.Compaction != nil:
		messages = e.Compaction.Messages
	}
	for _, m := range messages {
		for i := range m.Media {
			files = append(files, &m.Media[i])
		}
	}
	return files
}

// saveMedia stores those of e's files that the run's folder lacks.
func saveMedia(dir string, e orchestrator.Event) error {
	for _, file := range mediaOf(e) {
		path := mediaPath(dir, file)
		if _, err := os.Stat(path); err == nil || len(file.Data) == 0 {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := wholefile.WriteBytes(path, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// loadMedia gives e's files their data.
func loadMedia(dir string, e orchestrator.Event) {
	for _, file := range mediaOf(e) {
		file.Data, _ = os.ReadFile(mediaPath(dir, file)) // a model is told of a file that has no data
	}
}

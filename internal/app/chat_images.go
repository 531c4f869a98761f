package app

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/media"
	"github.com/muster/muster/workers"
)

// Images are those that the user has attached to a chat's messages. A message refers to each by a mark, and an
// agent gets the image with any message that has its mark. The zero value has none. It is safe for concurrent use.
type Images struct {
	mu sync.Mutex
	// dir is the run's folder, which keeps the images. They wait in memory until there is one.
	dir     string
	waiting map[string]storedImage
}

// storedImage is an image as a run's folder keeps it.
type storedImage struct {
	Version int           `json:"version"`
	Media   workers.Media `json:"media"`
	Data    []byte        `json:"data"`
}

var imageMark = text.Regexp(`\[image ([0-9a-f]{12})\]`)

func imageFile(id string) string { return "image-" + id + ".json" }

func (i *Images) add(name string, data []byte, redact func(string) string) (mark string, err error) {
	image, _, err := media.Image(redact(name), data, redact)
	if err != nil {
		return "", err
	}
	id := fmt.Sprintf("%.6x", sha256.Sum256(data))
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.waiting == nil {
		i.waiting = map[string]storedImage{}
	}
	i.waiting[id] = storedImage{Version: 1, Media: image, Data: image.Data}
	return " [image " + id + "] ", i.store()
}

// keepIn stores the images in the folder of run, now and from now on.
func (i *Images) keepIn(run runs.Run) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.dir = run.Dir
	return i.store()
}

// store writes the waiting images, if it can yet. The caller holds the lock.
func (i *Images) store() error {
	if i.dir == "" {
		return nil
	}
	for id, image := range i.waiting {
		if err := wholefile.WriteJSON(filepath.Join(i.dir, imageFile(id)), image); err != nil {
			return err
		}
		delete(i.waiting, id)
	}
	return nil
}

// attached returns the [orchestrator.Config.Attached] of run. Only a chat's messages have images.
func (s *Session) attached(run runs.Run) func(string) []workers.Media {
	if !s.opts.Chat {
		return nil
	}
	if s.opts.Images != nil {
		if err := s.opts.Images.keepIn(run); err != nil {
			s.opts.Log.Warn().Msgf("could not store the attached images: %v", err)
		}
	}
	return func(message string) (images []workers.Media) {
		seen := map[string]bool{}
		for _, match := range imageMark().FindAllStringSubmatch(message, -1) {
			id := match[1]
			var image storedImage
			// A mark without an image is mere text, as when it is quoted from another chat.
			if !seen[id] && run.Load(imageFile(id), &image, &image.Version) == nil {
				image.Media.Data = image.Data
				images = append(images, image.Media)
			}
			seen[id] = true
		}
		return images
	}
}

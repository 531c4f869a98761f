package workers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// TypePDF is the [Media.Type] of a PDF. Every other type is an image's.
const TypePDF = "application/pdf"

// Media is an image or a PDF in a user's message or a tool's result.
type Media struct {
	// Type is image/png, image/jpeg, image/webp or [TypePDF].
	Type string `json:"type"`
	Name string `json:"name"`
	// Data is the file. JSON leaves it out, so that events stay small; a journal stores it under its SHA256.
	Data []byte `json:"-"`
	// SHA256 is in hexadecimal. A worker fills it in for a tool.
	SHA256 string `json:"sha256"`
	// An image has a Width and a Height in pixels, and a PDF has Pages.
	Width  int `json:"width,omitempty"`
	Height int `json:"height,omitempty"`
	Pages  int `json:"pages,omitempty"`
	// Text, if any, stands in for the file where that cannot be shown.
	Text string `json:"text,omitempty"`
}

const (
	// patchSide is the side of the square of pixels that takes one token.
	patchSide = 28
	// pageTokens holds the text of a PDF's page and the picture of it, both of which are billed.
	pageTokens = 3000
)

// Tokens estimates what m takes of a context window.
func (m Media) Tokens() int {
	patches := (m.Width/patchSide + 1) * (m.Height/patchSide + 1)
	return messageOverhead + max(patches, m.Pages*pageTokens, countTokens(m.Text))
}

// withSums returns a copy of files in which each has its SHA256.
func withSums(files []Media) []Media {
	files = slices.Clone(files)
	for i, file := range files {
		files[i].SHA256 = fmt.Sprintf("%x", sha256.Sum256(file.Data))
	}
	return files
}

// A history's files share mediaCapacity. It is filled by 20 images, 100 pages or 12 MB, which the main services all take.
const (
	mediaCapacity = 100
	leastLoad     = mediaCapacity / 20
	bytesPerLoad  = 12_000_000 / mediaCapacity
)

// load returns the part of mediaCapacity that m takes.
func (m Media) load() int { return max(leastLoad, m.Pages, len(m.Data)/bytesPerLoad) }

func sumLoads(messages ...Message) (n int) {
	for _, m := range messages {
		for _, file := range m.Media {
			n += file.load()
		}
	}
	return n
}

// Withhold returns m without the files for which why gives a reason. Its text then tells the model so.
func (m Message) Withhold(why func(Media) string) Message {
	var kept []Media
	for _, file := range m.Media {
		reason := why(file)
		if reason == "" {
			kept = append(kept, file)
			continue
		}
		m.Text += fmt.Sprintf("\n[%s is not shown: %s.]", cmp.Or(file.Name, "A file"), reason)
		if file.Text != "" {
			m.Text += "\n" + file.Text
		}
	}
	if len(kept) < len(m.Media) {
		m.Media = kept
	}
	return m
}

// fitMedia withholds the files of m that are past a number of tokens, or a part of mediaCapacity.
func (m Message) fitMedia(tokens, load int) Message {
	return m.Withhold(func(file Media) string {
		switch {
		case file.Tokens() > tokens:
			return "it does not fit the context window"
		case file.load() > load:
			return "one reply cannot bring so many files. Ask for it again in your next reply"
		}
		tokens -= file.Tokens()
		load -= file.load()
		return ""
	})
}

// withoutMedia returns m with a line in place of each file.
func (m Message) withoutMedia() Message {
	m.Media = slices.Clone(m.Media)
	for i := range m.Media {
		m.Media[i].Text = ""
	}
	return m.Withhold(func(Media) string { return "it was removed to save space. Ask for it again if you need it" })
}

// limitMedia removes the oldest files from a history that has too many. It frees
// half of the room, since each rewrite loses the provider's cache.
func (w *Worker) limitMedia() error {
	c := &w.Conversation
	load := sumLoads(c.messages...)
	if load <= mediaCapacity {
		return nil
	}
	messages := slices.Clone(c.messages[c.firstPrompt():])
	unseen := latestStep(messages)
	for i, m := range messages {
		if i < unseen && load > mediaCapacity/2 {
			load -= sumLoads(m)
			messages[i] = m.withoutMedia()
		}
		messages[i].Opaque = m.Opaque.AsStale()
	}
	after := sumTokens(c.system()) + sumTokens(messages)
	return w.record(Event{Compaction: &Compaction{Kind: "trim", Before: c.size, After: after, Messages: messages}})
}

package batchrun

import (
	"fmt"
	"os"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator/batch"
)

// maxShown is about 4,000 tokens of an item's files. A worker needs only part of a larger one.
const maxShown = 16 << 10

func title(s batch.Spec, item batch.Item) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s.Prompt), "\n")
	if filled := item.Expand(line); filled != line && len(filled) <= 72 {
		return text.OneLine(filled)
	}
	// The item must survive the cut, or every commit would have the same subject.
	return text.Clip(text.OneLine(item.Name+": "+item.Expand(line)), 200)
}

// Brief returns the first message of an item's worker, who sees the project in dir.
// It holds the item's files as far as they are small, which saves a request.
func Brief(s batch.Spec, item batch.Item, dir string) string {
	parts := []string{strings.TrimSpace(item.Expand(s.Prompt))}
	if parts[0] == strings.TrimSpace(s.Prompt) {
		parts = append(parts, "Your item: "+item.Name)
	}
	if len(item.Paths) > 0 && !strings.Contains(strings.Join(parts, ""), item.Paths[0]) {
		parts = append(parts, "Its files: "+strings.Join(item.Paths, ", "))
	}
	if s.Schema != nil {
		parts = append(parts, "Your final reply must be only JSON that fits this schema:\n"+string(s.Schema))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return strings.Join(parts, "\n\n") // the worker's own tools say what is wrong
	}
	defer root.Close()
	room := int64(maxShown)
	for _, path := range item.Paths {
		if info, err := root.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > room {
			continue
		}
		data, err := root.ReadFile(path)
		content, decodeErr := text.Decode(data)
		if err != nil || decodeErr != nil {
			continue
		}
		fence := "```"
		for strings.Contains(content, fence) {
			fence += fence
		}
		room -= int64(len(data))
		parts = append(parts, fmt.Sprintf("This is all of %s now, so you need not read it:\n%s\n%s\n%[2]s", path, fence, strings.TrimSuffix(content, "\n")))
	}
	return strings.Join(parts, "\n\n")
}

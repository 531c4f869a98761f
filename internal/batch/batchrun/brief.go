package batchrun

import (
	"fmt"
	"os"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/text"
)

// MaxShown is about 4,000 tokens of an item's files, whatever the window. A batch pays for them
// in every request of every item, and a worker needs only part of a larger file.
const MaxShown = 16 << 10

// Brief returns the task of an item's worker.
func Brief(s batch.Spec, item batch.Item) string {
	parts := []string{strings.TrimSpace(item.Expand(s.Prompt))}
	if parts[0] == strings.TrimSpace(s.Prompt) {
		parts = append(parts, "Your item: "+item.Name)
	}
	if len(item.Paths) > 0 && !strings.Contains(strings.Join(parts, ""), item.Paths[0]) {
		parts = append(parts, "Its files: "+strings.Join(item.Paths, ", "))
	}
	if remark := item.Columns()[items.RemarkColumn]; remark != "" {
		parts = append(parts, "The user's list says of this item:\n"+remark)
	}
	if item.Note != "" {
		parts = append(parts, "The user adds, for this item:\n"+item.Note)
	}
	if s.Schema != nil {
		parts = append(parts, "Your final reply must be only JSON that fits this schema:\n"+string(s.Schema))
	}
	return strings.Join(parts, "\n\n")
}

// Show returns a paragraph for each of the files in dir that fits in room bytes, and one that names the rest. It saves a request.
func Show(dir string, paths []string, room int) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "" // the worker's own tools say what is wrong
	}
	defer root.Close()
	room = min(room, MaxShown)
	var parts, omitted []string
	for _, path := range paths {
		info, err := root.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() > int64(room) {
			omitted = append(omitted, path)
			continue
		}
		content, ok := readText(root, path)
		if !ok {
			omitted = append(omitted, path)
			continue
		}
		room -= int(info.Size())
		parts = append(parts, fmt.Sprintf("This is all of %s now, so you need not read it:\n%s", path, text.Fence(content)))
	}
	if len(omitted) > 0 {
		parts = append(parts, "Not shown here, being too large or not text: "+text.List(omitted)+". Read what you need.")
	}
	return strings.Join(parts, "\n\n")
}

func readText(root *os.Root, path string) (content string, ok bool) {
	data, err := root.ReadFile(path)
	if err != nil {
		return "", false
	}
	content, err = text.Decode(data)
	return content, err == nil
}

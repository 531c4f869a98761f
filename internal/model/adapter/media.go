package adapter

import (
	"encoding/base64"
	"path"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// This file has each protocol's form of an image or a PDF.

func dataURL(file workers.Media) string {
	return "data:" + file.Type + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
}

// pdfName ends in .pdf, by which OpenAI tells a file's type.
func pdfName(file workers.Media) string {
	return strings.TrimSuffix(path.Base(file.Name), ".pdf") + ".pdf"
}

func chatMedia(file workers.Media) map[string]any {
	if file.Type == workers.TypePDF {
		return map[string]any{"type": "file", "file": map[string]string{"filename": pdfName(file), "file_data": dataURL(file)}}
	}
	return map[string]any{"type": "image_url", "image_url": map[string]string{"url": dataURL(file)}}
}

// putMedia adds a user's message that has files. Its text comes last, where it can take a breakpoint.
func (h *chatHistory) putMedia(text string, files []workers.Media) {
	var parts []any
	for _, file := range files {
		parts = append(parts, chatMedia(file))
	}
	parts = append(parts, chatPart{Type: "text", Text: text})
	wire := chatMessage{Role: workers.RoleUser, Content: parts}
	start := h.put(wire)
	if h.Quirks.Cache == configs.CacheBreakpoints {
		parts[len(files)] = markedPart(text)
		h.tail = &chatSpan{start: start, end: h.Len(), marked: encode(wire)}
	}
}

// forwardMedia takes the files of a result, which in this protocol holds only text.
// Once every call is answered, a user's message brings them.
func (h *chatHistory) forwardMedia(result workers.Message) {
	h.waiting = append(h.waiting, result.Media...)
	h.unanswered--
	if h.unanswered > 0 || len(h.waiting) == 0 {
		return
	}
	var names []string
	for _, file := range h.waiting {
		names = append(names, file.Name)
	}
	text := "These files are part of the tool results above, and not from the user: " + strings.Join(names, ", ")
	h.add(workers.Message{Role: workers.RoleUser, Text: text, Media: h.waiting})
	h.waiting = nil
}

// responsesContent returns the text of a user's message or a result, as a list of parts if that has files.
func responsesContent(m workers.Message) any {
	text := textOrStandIn(m.Text)
	if len(m.Media) == 0 {
		return text
	}
	parts := []map[string]string{{"type": "input_text", "text": text}}
	for _, file := range m.Media {
		if file.Type == workers.TypePDF {
			parts = append(parts, map[string]string{"type": "input_file", "filename": pdfName(file), "file_data": dataURL(file)})
		} else {
			parts = append(parts, map[string]string{"type": "input_image", "image_url": dataURL(file), "detail": "auto"})
		}
	}
	return parts
}

func mediaBlock(file workers.Media) map[string]any {
	kind := "image"
	if file.Type == workers.TypePDF {
		kind = "document"
	}
	// JSON has bytes in base64.
	return map[string]any{"type": kind, "source": map[string]any{"type": "base64", "media_type": file.Type, "data": file.Data}}
}

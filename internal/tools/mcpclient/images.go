package mcpclient

import (
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/tools/media"
	"github.com/muster/muster/workers"
)

// images returns those of a result's images that a model can be shown. Its text says where each one is saved.
func (w resultWriter) images(r *sdk.CallToolResult) (files []workers.Media) {
	for _, content := range r.Content {
		name := fmt.Sprintf("image %d of the result", len(files)+1)
		if file, _, err := media.Image(name, binaryOf(content), w.redact); err == nil {
			files = append(files, file)
		}
	}
	return files
}

package mcpclient

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestImagesReachTheModel(t *testing.T) {
	w := resultWriter{dir: t.TempDir(), redact: func(s string) string { return s }}
	got := w.result(&sdk.CallToolResult{Content: []sdk.Content{
		&sdk.ImageContent{MIMEType: "image/jpeg", Data: []byte(fixture.PNG(3, 2))},
		&sdk.ImageContent{MIMEType: "image/png", Data: []byte("damaged")},
	}})
	if len(got.Media) != 1 || got.Media[0].Type != "image/png" || got.Media[0].Width != 3 {
		t.Errorf("got %+v", got)
	}
}

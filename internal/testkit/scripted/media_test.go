package scripted

import (
	"strings"
	"testing"
)

func TestMediaRules(t *testing.T) {
	const gif = `{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}`
	for message, want := range map[string]string{
		`{"role":"user","content":[` + gif + `]}`:                                                                 "",
		`{"role":"tool","content":[` + gif + `]}`:                                                                 "only allowed",
		`{"role":"user","content":[` + strings.Replace(gif, "gif", "png", 1) + `]}`:                               "media type",
		`{"role":"user","content":[` + strings.Repeat(gif+",", maxImages) + gif + `]}`:                            "too many",
		`{"role":"user","content":[{"type":"file","file":{"file_data":"data:application/pdf;base64,JVBERi0x"}}]}`: "filename",
	} {
		r := &Request{Protocol: Chat, Body: []byte(`{"messages":[` + message + `]}`)}
		err := r.takeMedia()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %q", message, err, want)
		}
	}
}

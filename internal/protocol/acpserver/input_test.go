package acpserver

import (
	"path/filepath"
	"testing"
)

func FuzzAttachmentAt(f *testing.F) {
	for _, uri := range []string{"", "file:///", "file:///a%20b/../c#L9:3", "file://host/a", "/a#L0", "zed:///x", "%"} {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		a := attachmentAt(uri)
		isClean := a.Path == "" || a.Path == filepath.Clean(a.Path)
		if a.Name == "" || !isClean || a.From < 0 || a.To < a.From {
			t.Errorf("%q gives %+v", uri, a)
		}
	})
}

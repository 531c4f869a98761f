package provider_test

import (
	"slices"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

func TestConformanceMedia(t *testing.T) {
	picture := workers.Media{Type: "image/png", Name: "a.png", Data: []byte(fixture.PNG(3, 2)), SHA256: "a"}
	document := workers.Media{Type: workers.TypePDF, Name: "docs/b", Data: []byte(fixture.PDF("b")), SHA256: "b"}
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.req.Messages[1].Media = []workers.Media{picture}
		r.turn(scripted.Use(scripted.Read("a.png"), scripted.Read("docs/b"), scripted.Read("c")))
		r.req.Messages[3].Media = []workers.Media{picture}
		r.req.Messages[4].Media = []workers.Media{document}
		r.turn(scripted.Use(scripted.Read("d")))
		r.turn(scripted.Say("seen"))
		var got []string
		for _, file := range r.sent().Media {
			got = append(got, string(file.Data))
		}
		if !slices.Equal(got, []string{string(picture.Data), string(picture.Data), string(document.Data)}) {
			t.Errorf("the server got %.20q", got)
		}
		r.checkPrefixes()
	})
}

package webfetch

import (
	"net/url"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestLinksStartFromThePagesBase(t *testing.T) {
	address := &url.URL{Scheme: "https", Host: "a.test", Path: "/x/y.html"}
	for head, want := range map[string]string{`<base href="../docs/">`: "docs", `<base target="_top">`: "x", `<base href="%">`: "x"} {
		got, err := toText([]byte(head+`<a href="z.html">z</a>`), "text/html", address)
		if err != nil || got != "[z](https://a.test/"+want+"/z.html)" {
			t.Errorf("%s: %q, %v", head, got, err)
		}
	}
}

func TestCellsOfAnOddTableStayApart(t *testing.T) {
	got, err := toText([]byte("<table><tr><td>name<td>value<tr><td>a<td><ul><li>x<li>y</ul></table>"), "text/html", &url.URL{})
	if err != nil {
		t.Fatal(err)
	}
	fixture.Contains(t, got, "name value")
}

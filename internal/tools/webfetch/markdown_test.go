package webfetch

import (
	"net/url"
	"testing"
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

package configs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAServersOAuthSettings(t *testing.T) {
	want := MCPOAuth{ClientID: "me", ClientSecret: "hunter2hunter2", Scopes: []string{"a", "b"}, CallbackPort: 8123}
	for _, scopes := range []string{`"a b"`, `["a", "b"]`} {
		server, err := decodeServer([]byte(`{"url": "u", "oauth": {"clientId": "me", "clientSecret": "hunter2hunter2", "callbackPort": 8123, "scopes": ` + scopes + `}}`))
		if diff := cmp.Diff(want, server.OAuth); diff != "" || err != nil {
			t.Errorf("%s%v", diff, err)
		}
		if !slices.Contains(server.Secrets(Env{}), want.ClientSecret) || strings.Contains(fmt.Sprint(server.Shown(), server.summary()), want.ClientSecret) {
			t.Errorf("the secret shows in %v", server.Shown())
		}
	}
	for source, problem := range map[string]string{
		`{"url": "u", "oauth": false}`:                   "<nil>",
		`{"url": "u", "oauth": {"clientSecret": "s"}}`:   "needs oauth.client_id",
		`{"url": "u", "oauth": {"callbackPort": 70000}}`: "from 1 to 65535",
	} {
		if _, err := decodeServer([]byte(source)); !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%s: got %v", source, err)
		}
	}
	// Trust is in a digest of this, so a server without the key must keep its earlier form.
	if data, _ := json.Marshal(MCPServer{URL: "u"}); strings.Contains(string(data), "OAuth") {
		t.Errorf("got %s", data)
	}
}

package configs

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// MCPOAuth says how muster mcp login signs in to a server. Most servers need none of it.
type MCPOAuth struct {
	ClientID     string   `yaml:"client_id" doc:"A client that you have registered; muster registers itself if unset."`
	ClientSecret string   `yaml:"client_secret" doc:"That client's secret, if it has one."`
	Scopes       []string `yaml:"scopes" doc:"The scopes to ask for; those that the server names if unset."`
	CallbackPort int      `yaml:"callback_port" doc:"The port of the redirect to http://localhost:PORT/callback; any free one if unset."`
}

func (o MCPOAuth) isSet() bool {
	return o.ClientID != "" || o.ClientSecret != "" || len(o.Scopes) > 0 || o.CallbackPort != 0
}

func (o MCPOAuth) check() error {
	switch {
	case o.ClientSecret != "" && o.ClientID == "":
		return errors.New("oauth.client_secret needs oauth.client_id")
	case o.CallbackPort < 0 || o.CallbackPort > math.MaxUint16:
		return errors.New("oauth.callback_port must be from 1 to 65535")
	}
	return nil
}

// decodeOAuth reads the oauth of a server in [MCPFile]. Other tools write the scopes as a list or as one text.
func decodeOAuth(data json.RawMessage) MCPOAuth {
	in := gjson.ParseBytes(data)
	o := MCPOAuth{
		ClientID:     in.Get("clientId").String(),
		ClientSecret: in.Get("clientSecret").String(),
		CallbackPort: int(in.Get("callbackPort").Int()),
	}
	for _, scopes := range in.Get("scopes").Array() {
		o.Scopes = append(o.Scopes, strings.Fields(scopes.String())...)
	}
	return o
}

// SignIns returns the folder of the user's sign-ins to MCP servers.
func (c *Config) SignIns(env Env) string {
	return cmp.Or(c.SignInDir, filepath.Join(env.StateDir(), "mcp"))
}

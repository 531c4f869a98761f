package sandbox

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// webAddress matches a URL up to its path.
var webAddress = text.Regexp(`https?://[^\s/'";]+`)

// useGateway points programs at the proxy, in place of the user's own, which the proxy uses in its turn.
func (t *toolEnv) useGateway() {
	proxy := t.gateway.proxy
	const direct = "localhost,127.0.0.1,::1,0.0.0.0" // a command's own servers
	for name, value := range map[string]string{"HTTP_PROXY": proxy.String(), "HTTPS_PROXY": proxy.String(), "ALL_PROXY": proxy.String(), "NO_PROXY": direct} {
		t.env[name] = value
		t.env[strings.ToLower(name)] = value
	}
	// These have settings of their own, which outrank the usual variables.
	for _, name := range []string{"npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY"} {
		t.env[name] = proxy.String()
	}
	t.env["NODE_USE_ENV_PROXY"] = "1"
	for _, scheme := range []string{"http", "https"} {
		t.addOption("JAVA_TOOL_OPTIONS", fmt.Sprintf("-D%[1]s.proxyHost=%[2]s -D%[1]s.proxyPort=%[3]s", scheme, proxy.Hostname(), proxy.Port()))
	}
	// The list may hold no registry, so what has been downloaded must still do.
	t.env["npm_config_prefer_offline"] = "true"
	indexes := fmt.Sprintln("https://pypi.org", t.command, t.env["UV_DEFAULT_INDEX"], t.env["UV_INDEX"], t.env["UV_INDEX_URL"], t.env["UV_EXTRA_INDEX_URL"])
	if !t.reaches(webAddress().FindAllString(indexes, -1)...) {
		t.env["UV_OFFLINE"] = cmp.Or(t.env["UV_OFFLINE"], "1")
	}
}

// reaches reports whether the command may connect to one of some URLs.
func (t *toolEnv) reaches(addresses ...string) bool {
	if t.gateway == nil {
		return t.network
	}
	return slices.ContainsFunc(addresses, func(address string) bool {
		u, err := url.Parse(address)
		if err != nil {
			return false
		}
		port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
		return t.gateway.hosts.Allows(u.Hostname(), port)
	})
}

// mavenProxies returns the proxy as Maven's settings name it, since Maven reads no variable.
func (g *gateway) mavenProxies() (proxies element) {
	for _, scheme := range []string{"http", "https"} {
		proxies.XML += fmt.Sprintf("<proxy><id>%[1]s</id><protocol>%[1]s</protocol><host>%[2]s</host><port>%[3]s</port>", scheme, g.proxy.Hostname(), g.proxy.Port())
		if password, ok := g.proxy.User.Password(); ok {
			proxies.XML += fmt.Sprintf("<username>%s</username><password>%s</password>", g.proxy.User.Username(), password)
		}
		proxies.XML += "<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>"
	}
	return proxies
}

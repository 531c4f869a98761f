package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ParseKind reads a kind as a user writes it. An empty name gives an empty kind.
func ParseKind(name string) (Kind, error) {
	switch kind := Kind(strings.ToLower(name)); kind {
	case "", GitHub, GitLab, Gitea:
		return kind, nil
	case "forgejo":
		return Gitea, nil
	}
	return "", fmt.Errorf("unknown forge %q; use github, gitlab, gitea or forgejo", name)
}

type environment map[string]string

func parseEnv(list []string) environment {
	env := environment{}
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// server is where a repository lives.
type server struct {
	kind Kind
	// web has no credentials and no final slash. It is explicit if the user gave it.
	web      *url.URL
	explicit bool
	// path is the repository's full name, such as group/subgroup/project.
	path string
	// remote is its git address, which may hold credentials.
	remote *url.URL
}

// site is a server whose kind is known.
type site struct {
	kind Kind
	web  *url.URL
}

// sites returns the servers that variables name, and then the public ones.
func sites(env environment) (found []site) {
	add := func(kind Kind, addresses ...string) {
		for _, address := range addresses {
			if web, err := parseWeb(address); err == nil {
				found = append(found, site{kind, web})
			}
		}
	}
	add(Gitea, env.giteaServers()...)
	add(GitHub, env["GITHUB_SERVER_URL"], env["GH_HOST"], "github.com")
	add(GitLab, env.gitLabServers()...)
	add(GitLab, "gitlab.com")
	add(Gitea, "codeberg.org", "gitea.com")
	return found
}

func (env environment) gitLabServers() []string {
	return []string{env["GITLAB_HOST"], env["CI_SERVER_URL"]}
}

func (env environment) giteaServers() []string {
	servers := []string{env["GITEA_SERVER_URL"], env["FORGEJO_SERVER_URL"]}
	if env["GITEA_ACTIONS"] == "true" || env["FORGEJO_ACTIONS"] == "true" { // their runners imitate GitHub's
		servers = append(servers, env["GITHUB_SERVER_URL"])
	}
	return servers
}

// serves reports whether the repository at remote is on the site.
func (s site) serves(remote *url.URL) bool {
	host := remote.Hostname()
	if !isHTTP(remote) {
		return slices.Contains([]string{host, strings.TrimPrefix(host, "ssh."), strings.TrimPrefix(host, "altssh.")}, s.web.Hostname())
	}
	return strings.TrimPrefix(remote.Host, "www.") == strings.TrimPrefix(s.web.Host, "www.") && strings.HasPrefix(remote.Path, s.web.Path+"/")
}

func locate(c Config, env environment) (s server, err error) {
	s.kind, err = ParseKind(string(c.Kind))
	if err != nil {
		return s, err
	}
	s.remote, err = parseRemote(c.Remote)
	if err != nil {
		return s, err
	}
	s.explicit = c.URL != ""
	if s.explicit {
		s.web, err = parseWeb(c.URL)
		if err != nil {
			return s, err
		}
	}
	for _, known := range sites(env) {
		if s.explicit && sameOrigin(known.web, s.web) || !s.explicit && known.serves(s.remote) {
			s.kind = cmp.Or(s.kind, known.kind)
			s.web = cmp.Or(s.web, known.web)
			break
		}
	}
	if s.web == nil && s.remote.Host == "" {
		return s, errors.New("the remote is a folder, not a server; use a remote on a forge, or give --forge and --forge-url")
	}
	host := cmp.Or(s.web, s.remote).Hostname()
	if s.kind == "" && strings.HasSuffix(host, ".ghe.com") {
		s.kind = GitHub
	}
	if s.kind == "" {
		return s, fmt.Errorf("cannot tell what kind of forge %s is; give --forge github, gitlab or gitea", host)
	}
	return s, s.splitPath()
}

// splitPath divides the remote's path into the server's sub-path and the repository's name.
func (s *server) splitPath() error {
	path := strings.TrimSuffix(strings.Trim(s.remote.Path, "/"), ".git")
	if s.web != nil && s.web.Path != "" && isHTTP(s.remote) {
		path = strings.TrimPrefix(path, s.web.Path[1:]+"/")
	}
	parts := strings.Split(path, "/")
	if len(parts) < 2 || slices.ContainsFunc(parts, func(part string) bool { return strings.Trim(part, ".") == "" }) {
		return errors.New("the remote's address does not end in OWNER/REPOSITORY; see git remote -v")
	}
	start := len(parts) - 2
	if s.kind == GitLab && s.remote.Host != "" { // the rest are subgroups
		start = 0
	}
	s.path = strings.Join(parts[start:], "/")
	if s.web != nil {
		return nil
	}
	if isHTTP(s.remote) {
		s.web = &url.URL{Scheme: s.remote.Scheme, Host: s.remote.Host, Path: strings.TrimSuffix("/"+strings.Join(parts[:start], "/"), "/")}
		return nil
	}
	s.web = &url.URL{Scheme: "https", Host: strings.TrimSuffix(s.remote.Host, ":"+s.remote.Port())}
	return nil
}

// parseRemote reads a URL, scp's [user@]host:path or a folder. Its errors leave out the address, which may hold a password.
func parseRemote(remote string) (*url.URL, error) {
	if !strings.Contains(remote, "://") {
		colon := strings.LastIndex(remote, ":")
		if colon < 2 || strings.Contains(remote[:colon], "/") { // one letter is a drive
			return &url.URL{Scheme: "file", Path: strings.ReplaceAll(remote, `\`, "/")}, nil
		}
		remote = "ssh://" + remote[:colon] + "/" + strings.TrimPrefix(remote[colon+1:], "/")
	}
	u, err := url.Parse(remote)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") && u.Host != "" {
		return nil, errors.New("the remote's address is not a valid URL; see git remote -v, and percent-encode any password in it")
	}
	normalizeHost(u)
	return u, nil
}

// parseWeb reads a server's address, which may be a bare host or that of its API.
func parseWeb(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || !isHTTP(u) || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("--forge-url is not a web address such as https://git.example.com")
	}
	normalizeHost(u)
	path := strings.TrimRight(u.Path, "/")
	for _, api := range []string{"/api/v1", "/api/v3", "/api/v4"} {
		path = strings.TrimSuffix(path, api)
	}
	if u.Host == "api.github.com" {
		u.Host = "github.com"
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}, nil
}

func normalizeHost(u *url.URL) {
	u.Host = strings.ToLower(u.Host)
	switch u.Scheme {
	case "https":
		u.Host = strings.TrimSuffix(u.Host, ":443")
	case "http":
		u.Host = strings.TrimSuffix(u.Host, ":80")
	}
}

// api returns the root of the server's API, which has a host of its own on GitHub's clouds.
func (s server) api() *url.URL {
	switch {
	case s.kind == GitLab:
		return s.web.JoinPath("api/v4/")
	case s.kind == Gitea:
		return s.web.JoinPath("api/v1/")
	case s.web.Host == "github.com" || strings.HasSuffix(s.web.Host, ".ghe.com"):
		return &url.URL{Scheme: "https", Host: "api." + s.web.Host, Path: "/"}
	}
	return s.web.JoinPath("api/v3/")
}

func isHTTP(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

package secret

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

// urlForm finds a URL's user with password, and its query. Unlike url.Parse, it takes ${VAR} anywhere.
var urlForm = regexp.MustCompile(`^[A-Za-z][\w+.-]*://(?:([^/?#]*)@)?[^?#]*(?:\?([^#]*))?`)

// InURL returns the parts of an address in which people put keys, both as they are written and decoded.
func InURL(address string) (secrets []string) {
	m := urlForm.FindStringSubmatch(address)
	if m == nil {
		return nil
	}
	add := func(written string, decode func(string) (string, error)) {
		secrets = append(secrets, written)
		if plain, err := decode(written); err == nil && plain != written {
			secrets = append(secrets, plain)
		}
	}
	userInfo, query := m[1], m[2]
	user, password, _ := strings.Cut(userInfo, ":")
	add(cmp.Or(password, user), url.PathUnescape)
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, ok := strings.Cut(pair, "="); ok && !strings.Contains(name, "version") {
			add(value, url.QueryUnescape)
		}
	}
	return secrets
}

// CleanURL returns address with its user, password and query hidden.
func CleanURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "(hidden)"
	}
	if u.User != nil {
		u.User = url.User("hidden")
	}
	if u.RawQuery != "" {
		u.RawQuery = "hidden"
	}
	return u.String()
}

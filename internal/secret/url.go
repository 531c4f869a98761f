package secret

import (
	"net/url"
	"strings"
)

// InURL returns the parts of an address in which people put keys.
func InURL(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	password, _ := u.User.Password()
	if password == "" {
		password = u.User.Username()
	}
	secrets := []string{password}
	for name, values := range u.Query() {
		if !strings.Contains(name, "version") {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}

// CleanURL returns address without those parts.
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

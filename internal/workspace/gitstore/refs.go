package gitstore

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text"
)

// noPush is a remote's address for pushes. It can never be a repository, and git's error quotes it.
const noPush = "/dev/null/pushing is disabled in a private copy"

// userRefs caches what a slot's repository takes from the user's. It is read at the first checkout
// after a snapshot, so that a run without a slot pays nothing.
type userRefs struct {
	mu sync.Mutex
	// files hold the refs, by their path in the repository. The map is nil until it is read.
	files  map[string]string
	config string
}

func (r *userRefs) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = nil
}

// slotRefs returns the files and the settings that give a slot the user's tags, branches and remotes.
// own is the slot's branch. The caller must not change the map.
func (s *Store) slotRefs(ctx context.Context, own string) (files map[string]string, config string, err error) {
	r := &s.refs
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.files != nil || !s.IsRepository() {
		return r.files, r.config, nil
	}
	r.config, err = s.remoteSettings(ctx)
	if err != nil {
		return nil, "", err
	}
	r.files, err = s.refFiles(ctx, own)
	s.linkObjects() // the refs may be newer than the snapshot; without links, only the run's own commits are retained
	return r.files, r.config, err
}

// refFiles packs the user's refs into one file, which keeps thousands of them cheap. Only a symbolic one needs its own.
func (s *Store) refFiles(ctx context.Context, own string) (map[string]string, error) {
	out, _, err := s.user.output(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	var packed strings.Builder
	packed.WriteString("# pack-refs with: sorted \n")
	for line := range strings.Lines(out) {
		id, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name, target, _ := strings.Cut(rest, " ")
		switch {
		case strings.HasPrefix(name+"/", own+"/"): // it would clash with the slot's branch
		case target != "":
			files[name] = "ref: " + target + "\n"
		default:
			packed.WriteString(id + " " + name + "\n")
		}
	}
	files["packed-refs"] = packed.String()
	return files, nil
}

// copiedSettings matches the settings of remotes and upstreams that neither run a program nor hold a header.
const copiedSettings = `^(remote\..+\.(url|fetch|tagopt|promisor|partialclonefilter)|branch\..+\.(remote|merge)|extensions\.partialclone)$`

// remoteSettings returns the user's remotes and upstreams as a piece of a git configuration.
func (s *Store) remoteSettings(ctx context.Context) (string, error) {
	entries, err := s.user.list(ctx, "config", "--local", "--includes", "-z", "--get-regexp", copiedSettings)
	if err != nil && !isExitOne(err) {
		return "", err
	}
	var config strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	// A URL can stand where a remote's name does, so names lose their credentials too.
	set := func(section, name, key, value string) {
		fmt.Fprintf(&config, "[%s \"%s\"]\n\t%s = \"%s\"\n", section, escape.Replace(withoutCredentials(name)), key, escape.Replace(withoutCredentials(value)))
	}
	for _, entry := range entries {
		setting, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if setting == "extensions.partialclone" { // the older way to name a promisor
			set("remote", value, "promisor", "true")
			continue
		}
		section, rest, _ := strings.Cut(setting, ".")
		dot := strings.LastIndex(rest, ".")
		name, key := rest[:dot], rest[dot+1:]
		if key == "url" {
			set(section, name, "pushurl", noPush)
			if strings.HasPrefix(value, ".") {
				value = filepath.Join(s.top, value)
			}
		}
		set(section, name, key, value)
	}
	return config.String(), nil
}

var (
	// sshPassword and userInfo match the credentials of a URL. The name of an SSH user is none.
	sshPassword = text.Regexp(`^(ssh://[^:/@]*):[^/]*@`)
	userInfo    = text.Regexp(`://[^/]*@`)
)

// withoutCredentials returns a URL without its user, password and query, and any other text as it is.
func withoutCredentials(address string) string {
	if !strings.Contains(address, "://") {
		return address
	}
	if strings.HasPrefix(address, "ssh://") {
		return sshPassword().ReplaceAllString(address, "$1@")
	}
	address, _, _ = strings.Cut(userInfo().ReplaceAllString(address, "://"), "?")
	return address
}

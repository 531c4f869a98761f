package runs

import (
	"cmp"
	"net/url"
	"strings"
)

// Publication says how a batch's branch is divided, and where its pull requests go. The zero value asks for neither.
type Publication struct {
	// Split is "owners", "dir", a number of items, or "" for one branch.
	Split string `json:"split,omitempty"`
	// PR has the branches pushed, and a pull request opened for each.
	PR bool `json:"pr,omitempty"`
	// Remote is a git remote's name or address, and Base the branch that the parts are for. Both have defaults.
	Remote string `json:"remote,omitempty"`
	Base   string `json:"base,omitempty"`
	// Forge and ForgeURL are the server's kind and web address, where the remote does not tell them.
	Forge    string `json:"forge,omitempty"`
	ForgeURL string `json:"forge_url,omitempty"`
	// Title is that of each pull request, with {part} for the part's name.
	Title string `json:"title,omitempty"`
}

// Wanted reports whether the batch ends in parts, and not in the plain branch.
func (p Publication) Wanted() bool { return p.Split != "" || p.PR }

// Branches names those that p makes for a batch with the given branch.
func (p Publication) Branches(branch string) string {
	if p.Split != "" {
		return "branches " + branch + "/*"
	}
	return "branch " + branch
}

// PublishesAs reports whether --split or --pr has the name branch in its charge, so that no plain delivery may go there.
func (s Settings) PublishesAs(branch string) bool { return s.Publish.Wanted() && branch == s.Branch }

// Or fills what p leaves open from earlier.
func (p Publication) Or(earlier Publication) Publication {
	return Publication{
		Split:    cmp.Or(p.Split, earlier.Split),
		PR:       p.PR || earlier.PR,
		Remote:   cmp.Or(p.Remote, earlier.Remote),
		Base:     cmp.Or(p.Base, earlier.Base),
		Forge:    cmp.Or(p.Forge, earlier.Forge),
		ForgeURL: cmp.Or(p.ForgeURL, earlier.ForgeURL),
		Title:    cmp.Or(p.Title, earlier.Title),
	}
}

const passedFile = "parts.json"

// passed is the content of passedFile.
type passed[T any] struct {
	Version int          `json:"version"`
	Trees   map[string]T `json:"trees"`
}

// PassedParts returns what [SavePassedParts] was last given. A file that cannot be read counts as empty, since it only saves time.
func PassedParts[T any](r Run) map[string]T {
	var p passed[T]
	if err := r.Load(passedFile, &p, &p.Version); err != nil || p.Trees == nil {
		return map[string]T{}
	}
	return p.Trees
}

// SavePassedParts keeps the verdicts of the parts that have passed. The caller holds the run.
func SavePassedParts[T any](r Run, trees map[string]T) error {
	return r.save(passedFile, passed[T]{Version: version, Trees: trees})
}

// Stored returns p without the credentials that an address may have.
func (p Publication) Stored() Publication {
	for _, address := range []*string{&p.Remote, &p.ForgeURL} {
		if u, err := url.Parse(*address); err == nil && strings.HasPrefix(u.Scheme, "http") && u.User != nil {
			u.User = nil
			*address = u.String()
		}
	}
	return p
}

// Adopted returns what holds of p on another machine. The submitter must not choose where that sends its token.
func (p Publication) Adopted() Publication {
	p.Remote = ""
	p.ForgeURL = ""
	return p
}

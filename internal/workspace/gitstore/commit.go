package gitstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// commitTree commits tree on parent, which may be empty, under the identity in g's environment.
func (s *Store) commitTree(ctx context.Context, g git, tree, parent, message string) (string, error) {
	message = cleanMessage(message)
	text := newCommit(g.env, time.Now(), tree, message, parent).text()
	// Git repairs what is not UTF-8, and reports a bad id or a cancellation.
	needsGit := s.noShortcuts || checkIDs(tree, s.orEmpty(parent)) != nil || !utf8.ValidString(text) || ctx.Err() != nil
	if !needsGit {
		return s.put("commit", []byte(text))
	}
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return g.input(message).line(ctx, args...)
}

// commitParts are those of a commit object.
type commitParts struct {
	tree, message string
	parents       []string
	// people has the lines of the author and the committer.
	people string
}

// newCommit takes the people from env. Their names need no cleaning, since they are muster's own or come from git.
func newCommit(env []string, now time.Time, tree, message string, parents ...string) commitParts {
	parts := commitParts{tree: tree, message: message, parents: parents}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		name := lookup(env, "GIT_"+role+"_NAME")
		email := lookup(env, "GIT_"+role+"_EMAIL")
		parts.people += fmt.Sprintf("%s %s <%s> %d %s\n", strings.ToLower(role), name, email, now.Unix(), now.Format("-0700"))
	}
	return parts
}

// text returns the commit object. It skips empty and repeated parents.
func (parts commitParts) text() string {
	header := []string{"tree " + parts.tree}
	for i, parent := range parts.parents {
		if parent != "" && !slices.Contains(parts.parents[:i], parent) {
			header = append(header, "parent "+parent)
		}
	}
	return strings.Join(header, "\n") + "\n" + parts.people + "\n" + parts.message
}

// commitIfChanged commits tree on parent, or returns parent if that has the same tree.
func (s *Store) commitIfChanged(ctx context.Context, parent, tree, message string) (string, error) {
	if parent != "" {
		if old, err := s.Tree(ctx, parent); err != nil || old == tree {
			return parent, err
		}
	}
	return s.commitTree(ctx, s.own, tree, parent, message)
}

// dataFile is the only file of a commit that carries data.
const dataFile = "muster.json"

// Orphan returns a commit with the same files and no history.
func (s *Store) Orphan(ctx context.Context, commit string) (string, error) {
	tree, err := s.Tree(ctx, commit)
	if err != nil {
		return "", err
	}
	return s.commitTree(ctx, s.own, tree, "", "Record the working tree")
}

// CommitData returns a commit that holds data. Wherever it goes, the commits in with go too; empty ones are skipped.
func (s *Store) CommitData(data []byte, with ...string) (string, error) {
	blob, err := s.put("blob", data)
	if err != nil {
		return "", err
	}
	raw, _ := hex.DecodeString(blob) // put encoded it
	tree, err := s.put("tree", append([]byte(modeRegular+" "+dataFile+"\x00"), raw...))
	if err != nil {
		return "", err
	}
	for _, parent := range with {
		if err := checkIDs(s.orEmpty(parent)); err != nil {
			return "", err
		}
	}
	return s.putCommit(newCommit(ownIdentity, time.Now().UTC(), tree, "Carry muster's data\n", with...))
}

// ReadData returns what [Store.CommitData] was given.
func (s *Store) ReadData(ctx context.Context, commit string) ([]byte, error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	if c := s.readTree(ctx, commit); c.err == nil && string(c.name) == dataFile {
		if data, err := s.content(ctx, version{mode: modeRegular, id: hex.EncodeToString(c.id)}); err == nil {
			return data, nil
		}
	}
	out, _, err := s.own.output(ctx, "cat-file", "blob", commit+":"+dataFile)
	return []byte(out), err
}

func (s *Store) readCommit(ctx context.Context, commit string) (commitParts, error) {
	o, err := s.object(ctx, commit)
	if err != nil {
		return commitParts{}, fmt.Errorf("read the commit %s: %w", commit, err)
	}
	header, message, _ := strings.Cut(string(o.data), "\n\n")
	parts := commitParts{message: message}
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			parts.tree = value
		case "parent":
			parts.parents = append(parts.parents, value)
		case "author", "committer":
			parts.people += line + "\n"
		}
	}
	return parts, nil
}

func (s *Store) putCommit(parts commitParts) (string, error) {
	return s.put("commit", []byte(parts.text()))
}

// amend returns a commit like the given one, with each path set to its delta's new version.
func (s *Store) amend(ctx context.Context, commit string, edits []delta) (string, error) {
	parts, err := s.readCommit(ctx, commit)
	if err != nil {
		return "", err
	}
	parts.tree, err = s.editTree(ctx, commit, edits)
	if err != nil {
		return "", err
	}
	return s.putCommit(parts)
}

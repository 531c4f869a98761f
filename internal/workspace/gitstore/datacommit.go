package gitstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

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
	var text strings.Builder
	text.WriteString("tree " + tree + "\n")
	seen := pathSet{"": true}
	for _, parent := range with {
		if seen[parent] {
			continue
		}
		if err := checkIDs(parent); err != nil {
			return "", err
		}
		seen[parent] = true
		text.WriteString("parent " + parent + "\n")
	}
	who := fmt.Sprintf("%s <%s> %d +0000", ownName, ownEmail, time.Now().Unix())
	fmt.Fprintf(&text, "author %s\ncommitter %[1]s\n\nCarry muster's data\n", who)
	return s.put("commit", []byte(text.String()))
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

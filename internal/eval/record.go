package eval

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
)

const (
	recordFile = "eval.json"
	// version is that of the record and of the trials' files.
	version = 1
)

// Record is what an evaluation keeps for a resume. It holds no key.
type Record struct {
	Version int    `json:"version"`
	Suite   string `json:"suite"`
	Project string `json:"project"`
	// Started orders evaluations whose ids name the same second.
	Started time.Time `json:"started,omitzero"`
	// Flags are the command's own, with absolute paths.
	Flags    map[string][]string `json:"flags"`
	Tasks    []string            `json:"tasks"`
	Variants []*Variant          `json:"variants"`
	// Repeat is the highest --repeat so far. A resume with a lower one still counts what the other trials spent.
	Repeat int `json:"repeat"`
	// Digests has a hash of each task and variant as it was last used.
	Digests map[string]string `json:"digests"`
	Notices []string          `json:"notices,omitempty"`

	folder runs.Run
}

// Find returns the evaluation whose id is, starts with or ends with id. For "" it is the project's latest.
func Find(state runs.State, project, id string) (*Record, error) {
	if id == "" {
		return findLatest(state, project)
	}
	var found []*Record
	for _, folder := range state.Evals() {
		if !strings.HasPrefix(folder.ID, id) && !strings.HasSuffix(folder.ID, id) {
			continue
		}
		r := &Record{folder: folder}
		if err := r.load(); err != nil {
			return nil, fmt.Errorf("evaluation %s cannot be resumed: %w", folder.ID, err)
		}
		found = append(found, r)
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("there is no evaluation %q; --resume takes an id, not a suite", id)
	case len(found) > 1:
		return nil, fmt.Errorf("%q fits %d evaluations, such as %s and %s; give more of the id",
			id, len(found), found[0].folder.ID, found[1].folder.ID)
	}
	return found[0], nil
}

func findLatest(state runs.State, project string) (*Record, error) {
	var latest *Record
	for _, folder := range state.Evals() {
		// A folder's time is in whole seconds, so the records of one second are compared below.
		if latest != nil && folder.Started.Before(latest.folder.Started) {
			break
		}
		r := &Record{folder: folder}
		err := r.load()
		if errors.Is(err, fs.ErrNotExist) { // it never began, or it is a Tester's folder
			continue
		}
		sameProject := ondisk.Resolve(r.Project) == ondisk.Resolve(project)
		// If a damaged record may be the project's latest, an older one must not be resumed in its place.
		if err != nil && (sameProject || r.Project == "") {
			return nil, fmt.Errorf("evaluation %s cannot be resumed: %w; name another by its id, or remove %s", folder.ID, err, folder.Dir)
		}
		if sameProject && (latest == nil || r.Started.After(latest.Started)) {
			latest = r
		}
	}
	if latest == nil {
		return nil, fmt.Errorf("there is no evaluation for %s; name one by its id, or leave out --resume", project)
	}
	return latest, nil
}

func (r *Record) load() error {
	if err := r.folder.Load(recordFile, r, &r.Version); err != nil {
		return err
	}
	if len(r.Tasks) == 0 || len(r.Variants) == 0 || slices.Contains(r.Variants, nil) || r.Repeat > r.maxRepeat() {
		return fmt.Errorf("%s is damaged: it does not say what its trials are", filepath.Join(r.folder.Dir, recordFile))
	}
	return nil
}

func (r *Record) maxRepeat() int { return maxTrials / (len(r.Tasks) * len(r.Variants)) }

// notify adds a notice, unless it is empty or known.
func (r *Record) notify(notice string) {
	if notice != "" && !slices.Contains(r.Notices, notice) {
		r.Notices = append(r.Notices, notice)
	}
}

func (r *Record) save() error {
	r.Version = version
	return wholefile.WriteJSON(filepath.Join(r.folder.Dir, recordFile), r)
}

// updateDigest records the hash of a task or variant, and warns if it has changed since the earlier trials.
func (r *Record) updateDigest(what string, parts ...any) {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(parts) // plain data
	digest := fmt.Sprintf("%.12x", sum.Sum(nil))
	if was := r.Digests[what]; was != "" && was != digest {
		r.notify(what + " changed during the evaluation, so its trials are not all alike")
	}
	r.Digests[what] = digest
}

func (r *Record) updateDigests(suite *Suite, variants []*Variant) {
	if r.Digests == nil {
		r.Digests = map[string]string{}
	}
	hashes := map[string][]byte{"": nil} // tasks often share a folder
	for _, t := range suite.Tasks {
		for _, dir := range []string{t.Fixture, t.Check.Files} {
			if _, known := hashes[dir]; !known {
				hashes[dir] = hashFolder(dir)
			}
		}
		r.updateDigest("the task "+t.Name, t, hashes[t.Fixture], hashes[t.Check.Files])
	}
	for _, v := range variants {
		r.updateDigest("the variant "+v.Name, v, yamltree.Flatten(v.config))
	}
}

// hashFolder hashes the names and contents of a folder's files. It skips what it
// cannot read, since making a trial's copy reports that.
func hashFolder(dir string) []byte {
	sum := sha256.New()
	files := os.DirFS(dir)
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.Contains("/"+name, "/.git/") {
			return nil //nolint:nilerr // the copy reports it
		}
		if file, err := files.Open(name); err == nil {
			fileSum := sha256.New()
			_, _ = io.Copy(fileSum, file)
			_ = file.Close()
			fmt.Fprintf(sum, "%q %x", name, fileSum.Sum(nil))
		}
		return nil
	})
	return sum.Sum(nil)
}

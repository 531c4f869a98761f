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
	// Repeat is the highest that it has had, since what those trials spent stays spent.
	Repeat int `json:"repeat"`
	// Digests stand for each task and variant as it was last used.
	Digests map[string]string `json:"digests"`
	Notices []string          `json:"notices,omitempty"`

	folder runs.Run
}

// Find returns the evaluation whose id is, starts with or ends with id. For "" it is the project's latest.
func Find(state runs.State, project, id string) (*Record, error) {
	var found []*Record
	for _, folder := range state.Evals() {
		if !strings.HasPrefix(folder.ID, id) && !strings.HasSuffix(folder.ID, id) {
			continue
		}
		if id == "" && len(found) > 0 && folder.Started.Before(found[0].folder.Started) {
			break
		}
		r := &Record{folder: folder}
		switch err := r.load(); {
		case err != nil && id != "":
			return nil, fmt.Errorf("evaluation %s cannot be resumed: %w", folder.ID, err)
		case errors.Is(err, fs.ErrNotExist): // it never began, or only tries tasks
		case err != nil && (r.Project == "" || realPath(r.Project) == realPath(project)): // an older one must not take its place
			return nil, fmt.Errorf("evaluation %s cannot be resumed: %w; name another by its id, or remove %s", folder.ID, err, folder.Dir)
		case id != "":
			found = append(found, r)
		case realPath(r.Project) == realPath(project) && (len(found) == 0 || r.Started.After(found[0].Started)):
			found = []*Record{r}
		}
	}
	switch {
	case len(found) == 0 && id == "":
		return nil, fmt.Errorf("there is no evaluation for %s; name one by its id, or leave out --resume", project)
	case len(found) == 0:
		return nil, fmt.Errorf("there is no evaluation %q; --resume takes an id, not a suite", id)
	case len(found) > 1:
		return nil, fmt.Errorf("%q fits %d evaluations, such as %s and %s; give more of the id", id, len(found), found[0].folder.ID, found[1].folder.ID)
	}
	return found[0], nil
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

// note remembers what a task or variant is now, and warns if earlier trials had another.
func (r *Record) note(what string, parts ...any) {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(parts) // plain data
	digest := fmt.Sprintf("%.12x", sum.Sum(nil))
	if was := r.Digests[what]; was != "" && was != digest {
		r.notify(what + " changed during the evaluation, so its trials are not all alike")
	}
	r.Digests[what] = digest
}

func (r *Record) noteAll(suite *Suite, variants []*Variant) {
	if r.Digests == nil {
		r.Digests = map[string]string{}
	}
	hashes := map[string][]byte{"": nil} // tasks often share a folder
	for _, t := range suite.Tasks {
		for _, dir := range []string{t.Fixture, t.Check.Files} {
			if _, known := hashes[dir]; !known {
				hashes[dir] = contents(dir)
			}
		}
		r.note("the task "+t.Name, t, hashes[t.Fixture], hashes[t.Check.Files])
	}
	for _, v := range variants {
		r.note("the variant "+v.Name, v, yamltree.Flatten(v.config))
	}
}

// contents returns a hash of the names and contents of a folder's files, as far as they can be read.
func contents(dir string) []byte {
	sum, files := sha256.New(), os.DirFS(dir)
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.Contains("/"+name, "/.git/") {
			return nil //nolint:nilerr // the copy reports it
		}
		if file, err := files.Open(name); err == nil {
			one := sha256.New()
			_, _ = io.Copy(one, file) // the copy reports it
			_ = file.Close()
			fmt.Fprintf(sum, "%q %x", name, one.Sum(nil))
		}
		return nil
	})
	return sum.Sum(nil)
}

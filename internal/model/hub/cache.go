package hub

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
)

// A repoCache is the folder that holds one repository's models:
//
//	lock                    held while downloading
//	QUANT.json              the files that a Ref resolved to
//	DIGEST/NAME.gguf        a checked file
//	DIGEST/NAME.gguf.part   an unfinished one
//	NAME.gguf               a model that a Recipe made
//
// DIGEST follows the model's content, so a file that changes upstream is never
// resumed from, or mistaken for, its earlier version.
type repoCache string

func (c repoCache) path(m model, f file) string {
	h := sha256.New()
	for _, part := range m {
		h.Write([]byte(part.LFS.SHA256))
	}
	return filepath.Join(string(c), hex.EncodeToString(h.Sum(nil)[:6]), f.base())
}

func (c repoCache) has(m model, f file) bool {
	info, err := os.Stat(c.path(m, f))
	return err == nil && info.Size() == f.Size
}

func (c repoCache) manifest(quant string) string {
	return filepath.Join(string(c), cmp.Or(quant, "default")+".json")
}

// lookup returns the path of a model that is cached in full. It needs no lock:
// a torn manifest does not parse, and is a miss like any other.
func (c repoCache) lookup(quant string) (string, bool) {
	var m model
	data, err := os.ReadFile(c.manifest(quant))
	if err != nil || json.Unmarshal(data, &m) != nil || len(m) == 0 {
		return "", false
	}
	if isDraft(m[0].Path) { // an earlier release could choose one
		return "", false
	}
	for _, f := range m {
		if !c.has(m, f) {
			return "", false
		}
	}
	return c.path(m, m[0]), true
}

func (c repoCache) record(quant string, m model) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(c.manifest(quant), data, 0o644)
}

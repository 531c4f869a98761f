package hub

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A file is one entry of a repository's listing.
type file struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	LFS  struct {
		SHA256 string `json:"oid"`
	} `json:"lfs"`
}

func (f file) base() string { return path.Base(f.Path) }

// A model is one GGUF file, or the parts of a split one in order.
type model []file

// preferredQuants starts at the usual balance of size and quality, and grows
// before it shrinks: below four bits, small models botch their tool calls.
var preferredQuants = []string{
	"Q4_K_M", "Q4_K_XL", "Q4_K_S", "IQ4_NL", "IQ4_XS", "MXFP4", "Q4_0", "Q4",
	"Q5_K_M", "Q5_K_S", "Q6_K", "Q8_0", "F16", "FP16", "BF16",
}

var (
	// ggufName captures the name that parts share and, if split, their count.
	ggufName = regexp.MustCompile(`(?i)^(.+?)(?:-\d{5}-of-(\d{5}))?\.gguf$`)
	// notWeights matches vision projectors and calibration data.
	notWeights = regexp.MustCompile(`(?i)mmproj|^imatrix|\.imatrix\.gguf$`)
	sha256Hex  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// choose picks the model with the given quantization, or with the best one if
// quant is empty.
func choose(files []file, quant string) (model, error) {
	models := group(files)
	if len(models) == 0 {
		return nil, errors.New("the repository has no GGUF model; look for a conversion of it, usually named like it with -GGUF at the end")
	}
	dropDrafts(models)
	if len(models) == 0 {
		return nil, errors.New("the repository has only draft models, which speed another model up and cannot answer alone; name that model's repository")
	}
	// Shortest first, so that the plain build wins over its variants.
	names := slices.SortedFunc(maps.Keys(models), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	wanted := preferredQuants
	if quant != "" {
		wanted = []string{quant}
	} else if len(names) == 1 {
		return checked(models[names[0]])
	}
	for _, q := range wanted {
		// An underscore cannot end the word, or Q4_K would match Q4_K_M.
		word := regexp.MustCompile(`(?i)(^|[-._/])` + regexp.QuoteMeta(q) + `($|[-./])`)
		if i := slices.IndexFunc(names, word.MatchString); i >= 0 {
			return checked(models[names[i]])
		}
	}
	slices.Sort(names)
	return nil, fmt.Errorf("no %s model; end the name with :QUANT to choose one of %q", wanted[0], names)
}

// group collects the models in a listing under their paths, less the extension
// and part number.
func group(files []file) map[string]model {
	models := make(map[string]model)
	for _, f := range files {
		name := ggufName.FindStringSubmatch(f.Path)
		if name == nil || f.Type != "file" || notWeights.MatchString(f.base()) {
			continue
		}
		models[name[1]] = append(models[name[1]], f)
	}
	for name, m := range models {
		slices.SortFunc(m, func(a, b file) int { return cmp.Compare(a.Path, b.Path) })
		// Some repositories hold the same model both whole and split.
		if i := slices.IndexFunc(m, func(f file) bool { return partCount(f) == 1 }); i >= 0 {
			models[name] = m[i : i+1]
		}
	}
	return models
}

func partCount(f file) int {
	n, err := strconv.Atoi(ggufName.FindStringSubmatch(f.Path)[2])
	if err != nil {
		return 1
	}
	return n
}

// checked returns m if it is complete, safe to store and possible to verify.
func checked(m model) (model, error) {
	for _, f := range m {
		switch {
		case !isSafePath(f.Path):
			return nil, fmt.Errorf("the server lists an unsafe file name, %q", f.Path)
		case partCount(f) != len(m):
			return nil, fmt.Errorf("%s is one of %d parts, but the repository has %d", f.Path, partCount(f), len(m))
		}
		if err := f.checkDigest(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func isSafePath(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsAny(name, `\:`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// checkDigest refuses a file that a download could not be checked against. A
// gated repository lists its files to anyone, with the digests masked.
func (f file) checkDigest() error {
	if !sha256Hex.MatchString(f.LFS.SHA256) || f.Size <= 0 {
		return fmt.Errorf("the server gives no SHA-256 and size for %s; if the model is gated, accept its terms and set HF_TOKEN", f.Path)
	}
	return nil
}

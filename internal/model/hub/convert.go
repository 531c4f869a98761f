package hub

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
)

// A Recipe makes a GGUF model from files that are published in another format.
type Recipe struct {
	Repo    string   // OWNER/REPO
	Sources []string // large files at the top of Repo
	File    string   // the name of the result
	// Convert reads the Sources from dir, and writes the model to w.
	Convert func(ctx context.Context, dir string, w io.Writer, progress func(done, total int64)) error
}

// Make returns the path of the recipe's model. Unless that is cached, it
// downloads the sources, converts them and deletes them. After an error or a
// cancellation, the next call keeps what was downloaded.
func (c *Client) Make(ctx context.Context, recipe Recipe) (string, error) {
	cache := c.cache(recipe.Repo)
	path := filepath.Join(string(cache), recipe.File)
	cached := func() (string, bool) { return path, ondisk.Exists(path) }
	return c.obtain(ctx, cache, cached, func() (string, error) {
		sources, err := c.fetchFiles(ctx, recipe.Repo, recipe.pick)
		if err != nil {
			return "", fmt.Errorf("download %s: %w", recipe.Repo, err)
		}
		dir := filepath.Dir(cache.path(sources, sources[0]))
		progress := func(done, total int64) {
			c.report(Progress{Converting: true, File: recipe.File, Done: done, Total: total})
		}
		// What a killed conversion leaves goes with the sources.
		err = wholefile.Options{Perm: 0o644, TempDir: dir}.Write(path, func(w io.Writer) error {
			return recipe.Convert(ctx, dir, w, progress)
		})
		if err != nil {
			return "", fmt.Errorf("convert %s: %w", recipe.Repo, err)
		}
		return path, os.RemoveAll(dir)
	})
}

// pick returns the recipe's sources in a listing.
func (recipe Recipe) pick(listed []file) (model, error) {
	var sources model
	for _, name := range recipe.Sources {
		i := slices.IndexFunc(listed, func(f file) bool { return f.Path == name })
		if i < 0 {
			return nil, fmt.Errorf("the repository no longer has %s; update muster, or name another model", name)
		}
		if err := listed[i].checkDigest(); err != nil {
			return nil, err
		}
		sources = append(sources, listed[i])
	}
	return sources, nil
}

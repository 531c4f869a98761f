package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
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
	cache := repoCache(filepath.Join(c.Dir, filepath.FromSlash(recipe.Repo)))
	path := filepath.Join(string(cache), recipe.File)
	if exists(path) {
		return path, nil
	}
	lock, err := c.lock(ctx, cache)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }() // exiting releases it too
	if exists(path) {
		return path, nil // the lock's last holder made it
	}

	dir, err := c.fetchSources(ctx, cache, recipe)
	if err != nil {
		return "", fmt.Errorf("download %s: %w", recipe.Repo, err)
	}
	if err := c.convert(ctx, recipe, dir, path); err != nil {
		return "", fmt.Errorf("convert %s: %w", recipe.Repo, err)
	}
	return path, os.RemoveAll(dir)
}

// fetchSources returns the folder that holds the recipe's sources.
func (c *Client) fetchSources(ctx context.Context, cache repoCache, recipe Recipe) (string, error) {
	r, err := c.connect()
	if err != nil {
		return "", err
	}
	defer r.close()
	listed, err := r.list(ctx, recipe.Repo)
	if err != nil {
		return "", err
	}
	var sources model
	for _, name := range recipe.Sources {
		i := slices.IndexFunc(listed, func(f file) bool { return f.Path == name })
		if i < 0 {
			return "", fmt.Errorf("the repository no longer has %s; update muster, or name another model", name)
		}
		if err := listed[i].checkDigest(); err != nil {
			return "", err
		}
		sources = append(sources, listed[i])
	}
	if err := c.downloadMissing(ctx, r, cache, recipe.Repo, sources); err != nil {
		return "", err
	}
	return filepath.Dir(cache.path(sources, sources[0])), nil
}

// convert writes the model to path, which appears only once it is whole.
func (c *Client) convert(ctx context.Context, recipe Recipe, dir, path string) error {
	f, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	err = recipe.Convert(ctx, dir, f, func(done, total int64) {
		c.report(Progress{Converting: true, File: recipe.File, Done: done, Total: total})
	})
	err = errors.Join(err, f.Sync(), f.Close())
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

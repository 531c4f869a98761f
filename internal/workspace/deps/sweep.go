package deps

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// cacheDepth is how far below an ignored folder a cache is looked for. It reaches build/target/TRIPLE/debug.
const cacheDepth = 3

// sweep removes the ignored files that commands have left, so that no product of another tree decides a result.
func (s *slot) sweep(ctx context.Context) error {
	names, err := s.leftovers(ctx)
	if err != nil {
		return err
	}
	for name, was := range s.stamp.Copies {
		if was.Setup == "" {
			names = append(names, s.additions(name)...)
		}
	}
	for _, name := range s.stamp.names() {
		for _, entry := range list(join(s.Top, name)) {
			if inner := name + "/" + entry.Name(); isNodeCache(inner) {
				names = append(names, inner)
			}
		}
	}
	return s.remove(names...)
}

// nodeCaches are the folders of node_modules in which tools keep what they made from the project's files.
var nodeCaches = []string{".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}

func isNodeCache(file string) bool {
	return slices.Contains(nodeCaches, filepath.Base(file)) && filepath.Base(filepath.Dir(file)) == "node_modules"
}

// additions returns the hidden entries that a copy of node_modules has and the user's lacks. Its fingerprint covers the others.
func (s *slot) additions(copied string) (names []string) {
	if kindOf(join(s.Top, copied)) != node {
		return nil
	}
	for _, entry := range list(join(s.Top, copied)) {
		name := copied + "/" + entry.Name()
		if strings.HasPrefix(entry.Name(), ".") && !ondisk.Exists(join(s.spec.Top, name)) {
			names = append(names, name)
		}
	}
	return names
}

// leftovers returns the checkout's ignored files and folders, except those that are stamped and the caches.
func (s *slot) leftovers(ctx context.Context) ([]string, error) {
	ignored, err := s.spec.Ignored(ctx, s.Top)
	if err != nil {
		return nil, err
	}
	kept := s.stamp.names()
	var names []string
	for _, name := range ignored {
		names = append(names, s.leftoverParts(path.Clean(name), kept, cacheDepth)...)
	}
	return names, nil
}

// leftoverParts returns name, or if something in it stays, the largest parts of it that go. It follows no link.
func (s *slot) leftoverParts(name string, kept []string, depth int) []string {
	file := join(s.Top, name)
	if slices.ContainsFunc(kept, func(outer string) bool { return inside(name, outer) }) {
		return nil
	}
	holdsKept := slices.ContainsFunc(kept, func(inner string) bool { return inside(inner, name) })
	info, err := os.Lstat(file)
	if err != nil || !info.IsDir() {
		return []string{name}
	}
	entries, _ := os.ReadDir(file) // an unreadable folder goes whole
	has := func(base string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == base })
	}
	switch {
	case isContentCache(name, has):
		return nil
	case has(cargoFingerprints):
		return cargoProducts(s.Top, name)
	case !holdsKept && (depth == 0 || kindOf(file) != ""):
		return []string{name}
	}
	var parts []string
	stays := false
	for _, entry := range entries {
		inner := name + "/" + entry.Name()
		innerParts := []string{inner}
		if entry.IsDir() || holdsKept {
			innerParts = s.leftoverParts(inner, kept, max(depth-1, 0))
		}
		stays = stays || !slices.Equal(innerParts, []string{inner})
		parts = append(parts, innerParts...)
	}
	if !stays {
		return []string{name}
	}
	// These describe the folder itself. Without its own rule, what stays might no longer be ignored.
	return slices.DeleteFunc(parts, func(part string) bool {
		return slices.Contains([]string{".gitignore", "CACHEDIR.TAG", ".rustc_info.json"}, strings.TrimPrefix(part, name+"/"))
	})
}

// isContentCache reports whether the folder called name is a cache whose keys are the contents of its inputs.
// has reports whether the folder has an entry.
func isContentCache(name string, has func(base string) bool) bool {
	isGoCache := has("trim.txt") && has("README") && has("00")
	return isGoCache || slices.Contains([]string{".ccache", ".zig-cache"}, path.Base(name))
}

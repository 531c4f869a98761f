package lockfiles

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/shellword"
)

//go:embed hide_removed.py
var hideScript string

// hideRemoved makes the Python packages that a change no longer asks for fail on import, as they would
// in a new environment. The user's own still has them.
func (s *step) hideRemoved(ctx context.Context, stage, overlay string, lock pins) error {
	if s.users == nil {
		return nil
	}
	var kept []string
	for _, p := range s.all {
		kept = append(kept, p.requiredNames()...)
	}
	removed := slices.DeleteFunc(s.users.requiredNames(), func(name string) bool {
		_, locked := lock.versions[name]
		return locked || slices.Contains(kept, name)
	})
	if len(removed) == 0 {
		return nil
	}
	prelude := s.pythonPrelude() + "script=" + shellword.Quote(hideScript) + "; overlay=" + shellword.Quote(overlay) +
		"; removed=" + shellword.Quote(strings.Join(removed, " ")) + "; kept=" + shellword.Quote(strings.Join(kept, " ")) + "\n"
	return s.runIn(ctx, stage, prelude, `"$python" -c "$script" "$overlay" "$removed" "$kept"`)
}

func (p *project) requiredNames() (names []string) {
	for _, manifest := range p.names() {
		for _, r := range p.requires(manifest) {
			names = append(names, r.name)
		}
	}
	return names
}

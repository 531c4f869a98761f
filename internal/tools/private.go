package tools

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/text"
)

// Hides reports whether path is, or leads to, a private file.
func (s *Set) Hides(path string) bool {
	v, err := newView(s)
	if err != nil {
		return true
	}
	defer v.close()
	p, err := v.inProject(path)
	return err == nil && v.hides(p)
}

// hides reports whether a place is private, by the name that it was given or by where that leads.
func (v *view) hides(p place) bool {
	if p.area == nil { // a read-only place that is missing
		return false
	}
	isDir := p.info != nil && p.info.IsDir()
	named, inProject := v.project.relative(p.shown)
	return inProject && v.config.Hidden(named, isDir) || v.hidesIn(p.area, p.rel, isDir)
}

// hidesIn reports whether the path rel in an area is private. A read-only area may be part of the project.
func (v *view) hidesIn(a *area, rel string, isDir bool) bool {
	if a != v.project {
		if fromProject, ok := v.project.relative(filepath.Join(a.paths[0], rel)); ok {
			rel = fromProject
		}
	}
	return rel != "." && v.config.Hidden(rel, isDir)
}

// owns reports whether a place with a private name is the agent's: nobody has a file there, or the agent has written it.
func (v *view) owns(p place) bool {
	if v.config.MayCreate == nil || p.area != v.project || !v.config.MayCreate(p.rel) || v.hidesIn(p.area, path.Dir(p.rel), true) {
		return false
	}
	return p.info == nil && !v.userHas(p) || v.seen.last(p.rel) != ""
}

// userHas reports whether the user's own folder has something at a place in the project.
func (v *view) userHas(p place) bool {
	_, err := os.Lstat(filepath.Join(v.config.Project, p.rel))
	return p.area == v.project && err == nil
}

// files lists the project without its ignored and private files.
func (v *view) files(ctx context.Context) ([]string, error) {
	files, err := v.config.Walker.Files(ctx, v.project.root, ".")
	return slices.DeleteFunc(files, func(file string) bool { return v.config.Hidden(file, false) }), err
}

func privateFile(p place) error {
	return faultf(faultPrivate, "%s is private, so no agent can read or change it. Work without it, or report that you need it: "+
		"unless it is one of the user's own credentials, the line !%s in sandbox.hide shows it.", p.shown, path.Base(p.rel))
}

// privateNote returns the line that ends an answer about s if private files were left out, or "".
func (s selection) privateNote() string {
	if s.private == 0 {
		return ""
	}
	return fmt.Sprintf("\n[Left out: %s. The user's sandbox.hide says which are private.]", text.Count(s.private, "private file"))
}

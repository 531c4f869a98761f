package tools

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/shell/shellword"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/tools/patch"
)

// ApplyPatch is the name of the tool that changes several files at once.
const ApplyPatch = "apply_patch"

const patchFormat = `A patch looks like this:
*** Begin Patch
*** Update File: PATH
@@ optional first line of the function
 context
-old line
+new line
*** Add File: PATH
+line
*** Delete File: PATH
*** End Patch`

type patchText struct {
	Patch string `json:"patch"`
}

// patchArgs adds what the schema leaves out.
type patchArgs struct {
	Patch string `json:"patch,omitempty"`
	// Input is Codex's name for Patch, and Text opencode's.
	Input string `json:"input,omitempty"`
	Text  string `json:"patchText,omitempty"`
	// Cwd is the folder from which the paths count.
	Cwd string `json:"cwd,omitempty"`
}

func (in patchArgs) sections() ([]patch.Section, error) {
	given := cmp.Or(in.Patch, in.Input, in.Text)
	if cmp.Or(in.Input, given) != given || cmp.Or(in.Text, given) != given {
		return nil, faultf(faultArguments, "patch, input and patchText are the same argument. Give only patch.")
	}
	sections, err := patch.Parse(given)
	if err != nil {
		return nil, faultf(faultArguments, "%v. %s", err, patchFormat)
	}
	for i, s := range sections {
		sections[i].Path = inFolder(in.Cwd, s.Path)
		sections[i].MoveTo = inFolder(in.Cwd, s.MoveTo)
	}
	return sections, nil
}

func inFolder(dir, name string) string {
	if dir == "" || name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// A draft is a file as the sections so far would leave it.
type draft struct {
	file
	after  []byte
	exists bool
	// from is the file that moves here, if any.
	from *file
	// moved says that the file's own content lives on under another path.
	moved bool
}

// origin returns the file whose content the draft started from.
func (d *draft) origin() file {
	if d.from != nil {
		return *d.from
	}
	return d.file
}

func (d *draft) unchanged() bool {
	return d.exists == (d.info != nil) && bytes.Equal(d.after, d.data)
}

// A patcher works out all of a patch in memory, before any file changes.
type patcher struct {
	*view
	drafts []*draft
}

func (v *view) applyPatch(ctx context.Context, in patchArgs) (string, error) {
	sections, err := in.sections()
	if err != nil {
		return "", err
	}
	p := &patcher{view: v}
	for _, s := range sections {
		if err := p.plan(ctx, s); err != nil {
			return "", within("no file was changed. "+s.Path, err)
		}
	}
	p.drafts = slices.DeleteFunc(p.drafts, (*draft).unchanged)
	if len(p.drafts) == 0 {
		return "", faultf(faultNoChange, "the patch changes nothing. Mark old lines with -, and new ones with +.")
	}
	for _, d := range p.drafts {
		if err := p.check(ctx, d); err != nil {
			return "", within("no file was changed. "+d.shown, err)
		}
	}
	if err := p.commit(); err != nil {
		return "", err
	}
	return p.report(ctx), nil
}

func (p *patcher) plan(ctx context.Context, s patch.Section) error {
	if len(s.Chunks) > 0 && !p.granted("edit") {
		return faultf(faultRefused, "to update a file takes the edit tool, which you lack. Use write.")
	}
	if (s.Kind != patch.Update || s.MoveTo != "") && !p.granted("write") {
		return faultf(faultRefused, "to add, move or delete a file takes the write tool, which you lack. Report what is needed.")
	}
	d, err := p.draftOf(s.Path)
	if err != nil {
		return err
	}
	if s.Kind == patch.Add {
		return p.replace(ctx, d, s.Content)
	}
	if !d.exists {
		return p.notFound(ctx, d.place)
	}
	if s.Kind == patch.Delete {
		return p.vacate(d, s.Path)
	}
	if len(s.Chunks) > 0 {
		d.after, err = d.edited(d.after, func(doc string) ([]text.Edit, error) { return planChunks(ctx, doc, s.Chunks) })
		if err != nil {
			return err
		}
	}
	if s.MoveTo == "" {
		return nil
	}
	return p.move(d, s)
}

func (v *view) granted(tool string) bool { return v.config.Granted == nil || v.config.Granted(tool) }

func (p *patcher) draftOf(name string) (*draft, error) {
	at, err := p.writable(name)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(p.drafts, func(d *draft) bool { return d.rel == at.rel })
	if i >= 0 {
		return p.drafts[i], nil
	}
	f, err := load(at)
	if err != nil {
		return nil, err
	}
	if f.large {
		return nil, tooLargeToEdit(f)
	}
	d := &draft{file: f, after: f.data, exists: f.info != nil}
	p.drafts = append(p.drafts, d)
	return d, nil
}

// replace gives a draft new content, as write would.
func (p *patcher) replace(ctx context.Context, d *draft, content string) (err error) {
	if d.from != nil {
		return faultf(faultArguments, "the patch moves another file there, which would be lost. Use another path.")
	}
	d.after = []byte(content)
	d.exists = true
	if d.info == nil || d.moved {
		return nil
	}
	d.after, err = d.encode(ctx, content)
	if err != nil || d.unchanged() {
		return err
	}
	return p.mayReplace(d.file)
}

// vacate takes the file away from the path name.
func (p *patcher) vacate(d *draft, name string) error {
	given, _ := p.project.relative(name)
	info, err := p.project.root.Lstat(given)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return faultf(faultNotFile, "it is a symbolic link. Use a command such as rm or mv.")
	}
	if d.from != nil {
		return faultf(faultArguments, "the patch has just moved a file there. Name each file once.")
	}
	d.after = nil
	d.exists = false
	return nil
}

func (p *patcher) move(d *draft, s patch.Section) error {
	to, err := p.draftOf(s.MoveTo)
	if err != nil || to == d {
		return err
	}
	switch {
	case to.info != nil && d.info != nil && os.SameFile(to.info, d.info):
		return faultf(faultArguments, "%s is the same file under another name. Use a command such as mv.", to.shown)
	case to.exists && (to.info == nil || to.from != nil):
		return faultf(faultArguments, "the patch puts two files at %s. Use another path.", to.shown)
	case to.info != nil && !to.moved:
		if err := p.mayReplace(to.file); err != nil {
			return err
		}
	}
	to.after = d.after
	to.exists = true
	to.from = &d.file
	to.like = d.info
	d.moved = true
	return p.vacate(d, s.Path)
}

// check asks all the guards about a draft.
func (p *patcher) check(ctx context.Context, d *draft) error {
	if !d.exists && !d.moved {
		if err := p.mayDelete(ctx, d.file); err != nil {
			return err
		}
	}
	if err := d.origin().checkMarks(d.after); err != nil {
		return err
	}
	if d.exists {
		if err := d.checkNotebook(d.after); err != nil {
			return err
		}
	}
	return p.beforeWrite(d.file)
}

// mayDelete lets an agent delete a file that it could replace, or that it could remove with a command.
func (p *patcher) mayDelete(ctx context.Context, f file) error {
	unseen := p.mayReplace(f)
	if unseen == nil || !p.granted("bash") {
		return unseen
	}
	if p.config.Approve == nil {
		return nil
	}
	if err := p.config.Approve(ctx, "rm "+shellword.Quote(f.rel)); err != nil {
		return faultf(faultRefused, "%s", p.hideRoot(err.Error()))
	}
	return nil
}

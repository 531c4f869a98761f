package guided

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/workers"
)

// draftEnd follows the last file of a draft, as in the example.
const draftEnd = "\n\nDONE"

// filesRead stands between the files and the task. A small model misses less of a task that has a message to itself.
const filesRead = "I have read the files. What is the task?"

// exampleFiles are those of the example, which a model now and then goes on with.
var exampleFiles = []string{"door.rb", "wall.rb", "window.rb"}

// draft asks for the whole change in one reply, after an example of the form. That is when small models reason best.
// A reply that is not clearly a list of files changes nothing, and the model is then asked for one file at a time.
func (t *turn) draft(ctx context.Context, v view) (workers.Response, error) {
	shownBytes := 0
	for _, f := range v.files {
		if f.long() {
			return t.pick(ctx, v)
		}
		shownBytes += len(f.content)
	}
	reply, err := t.ask(ctx, question{
		system: prompt("draft.md") + "\n" + t.past.system,
		earlier: []exchange{
			{prompt("example-files.md"), filesRead},
			{prompt("example-task.md"), prompt("example-reply.md")},
			{"Now another project.\n\n" + t.material(v), filesRead},
		},
		text:        t.assignment() + "\n\n" + prompt("draft-reminder.md"),
		until:       draftEnd,
		maxTokens:   replyTokens(shownBytes),
		temperature: t.temperature(0),
	})
	if err != nil {
		return reply, err
	}
	if t.Declines(reply.Message.Text) {
		reply.Stop = workers.StopEnd
		return reply, nil
	}
	blocks, ok := parseFiles(reply.Message.Text)
	if ok {
		blocks, ok = changedFiles(blocks, v, t.request())
	}
	if !ok || reply.Stop == workers.StopLength {
		return t.read(reply, kindDraft, nil), nil
	}
	calls := t.writeAll(blocks, v)
	if len(calls) == 0 {
		return t.finish(reply), nil
	}
	return t.with(reply, kindWrite, calls), nil
}

// changedFiles returns the blocks that differ from what was shown, under their right paths.
// It is not ok if a block may be something else than a file, may have been cut at a fence of its own, or contradicts another.
func changedFiles(blocks []file, v view, request string) (changed []file, ok bool) {
	for _, block := range blocks {
		block.path = v.intended(block, request)
		old, shown := v.file(block.path)
		likePath := len(path.Ext(block.path)) > 1 && !strings.Contains(block.path, " ")
		fromExample := slices.Contains(exampleFiles, path.Base(block.path)) && !strings.Contains(request, block.path)
		if old.nests() || !shown && (!likePath || fromExample) {
			return nil, false
		}
		if slices.Contains(changed, block) || shown && old.same(block.content) {
			continue
		}
		if slices.ContainsFunc(changed, func(f file) bool { return f.path == block.path }) {
			return nil, false
		}
		changed = append(changed, block)
	}
	return changed, true
}

// intended returns the path that a block is for. Small models put a shown file into a folder
// that they made up, or its path into a sentence.
func (v view) intended(block file, request string) string {
	name := path.Clean(block.path)
	_, shown := v.file(name)
	if shown || strings.Contains(request, path.Dir(name)+"/") {
		return name
	}
	for _, f := range v.files {
		moved := path.Base(f.path) == path.Base(name)
		mentioned := slices.Contains(words(name), f.path) && firstLine(f.content) == firstLine(block.content)
		if (moved || mentioned) && likeness(lineSet(f.content), lineSet(block.content)) >= mostLines {
			return f.path
		}
	}
	return name
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return strings.TrimSpace(line)
}

// writeAll returns the calls that write the files of a draft.
func (t *turn) writeAll(files []file, v view) []workers.Call {
	var paths []string
	for _, f := range files {
		paths = append(paths, f.path)
	}
	var calls []workers.Call
	for _, target := range t.targets(paths, v) {
		i := slices.Index(paths, target)
		old, exists := v.file(target)
		others := slices.Concat(files[:i], files[i+1:])
		c := change{old: old, exists: exists, written: others}
		calls = append(calls, c.rewrite(files[i].content)...)
		if original, ok := v.copied(files[i]); ok && !slices.Contains(paths, original) {
			t.Notify(target + " is a copy of " + original + ", which remains: guided steps cannot rename or delete a file")
		}
	}
	return calls
}

// copied returns the shown file whose content a new one has.
func (v view) copied(fresh file) (original string, ok bool) {
	_, exists := v.file(fresh.path)
	i := slices.IndexFunc(v.files, func(f file) bool { return f.same(fresh.content) })
	if exists || i < 0 {
		return "", false
	}
	return v.files[i].path, true
}

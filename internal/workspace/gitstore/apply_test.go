package gitstore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		user, worker files
		written      files // besides the file "free", which every worker adds
		conflicts    []string
	}{
		"merged":                        {files{"a": edited("1")}, files{"a": edited("9")}, files{"a": edited("1", "9")}, nil},
		"same line":                     {files{"a": "user\n"}, files{"a": edited("9")}, nil, []string{"a"}},
		"user deleted":                  {files{"a": gone}, files{"a": edited("9")}, nil, []string{"a"}},
		"user modified":                 {files{"a": edited("1")}, files{"a": gone}, nil, []string{"a"}},
		"user renamed":                  {files{"a": gone, "b": lines}, files{"a": edited("9")}, files{"b": edited("9")}, nil},
		"user renamed, with a conflict": {files{"a": gone, "b": edited("1")}, files{"a": "w" + lines}, nil, []string{"a", "b"}},
		"both renamed":                  {files{"a": gone, "b": lines}, files{"a": gone, "c": lines}, nil, []string{"a", "b", "c"}},
		"rename carries the user's edit": {
			files{"a": edited("1")}, files{"a": gone, "b": lines}, files{"a": gone, "b": edited("1")}, nil,
		},
		"renamed onto the user's file": {files{"b": "user\n"}, files{"a": gone, "b": lines}, nil, []string{"a", "b"}},
		"renamed onto an ignored file": {files{"b.log": "user\n"}, files{"a": gone, "b.log": lines}, nil, []string{"a", "b.log"}},
		"renamed with a conflict":      {files{"a": edited("1") + "u\n"}, files{"a": gone, "b": lines + "w\n"}, nil, []string{"a", "b"}},
		"forced":                       {nil, files{"b.log": "w\n"}, files{"b.log": "w\n"}, nil},
		"ignored file for a folder":    {files{"b.log": "user\n"}, files{"b.log/x": "w\n"}, nil, []string{"b.log/x"}},
		"ignored link for a folder":    {files{"b.log": link + "d"}, files{"b.log/y": "w\n"}, nil, []string{"b.log/y"}},
		"ignored file in a folder":     {files{"d/u.log": "user\n"}, files{"d": "w\n"}, nil, []string{"d", "d/x"}},
		"new file in a folder":         {files{"d/u": "user\n"}, files{"d": "w\n"}, nil, []string{"d", "d/x"}},
		"edited file for a folder":     {files{"a": edited("1")}, files{"a": gone, "a/x": "w\n"}, nil, []string{"a", "a/x"}},
		"edited file for a link":       {files{"a": edited("1")}, files{"a": link + "d"}, nil, []string{"a"}},
		"excluded":                     {nil, files{"state/x": "w\n"}, nil, []string{"state/x"}},
		"ignored since":                {files{".gitignore": "*.log\nuntracked\n"}, files{"untracked": "w\n"}, files{"untracked": "w\n"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Repo(t, files{"a": lines, "d/x": "x\n", ".gitignore": "*.log\n"})
			edit(t, dir, files{"untracked": "u\n"})
			r := newRig(t, dir, func(o *Options) { o.Exclude = []string{filepath.Join(dir, "state")} })
			c.worker["free"] = "f\n"
			tip := r.change(r.start.Commit, c.worker, slices.Collect(maps.Keys(c.worker))...)
			edit(t, dir, c.user)
			before := onDisk(t, dir)
			want := maps.Clone(before)
			maps.Copy(want, c.written)
			maps.DeleteFunc(want, func(_, content string) bool { return content == gone })
			want["free"] = "f\n"

			applied := r.apply(r.start.Commit, tip)
			equal(t, applied.Conflicts, c.conflicts)
			equal(t, onDisk(t, dir), want)
			again := r.apply(r.start.Commit, tip)
			equal(t, again, Applied{again.Before, again.Before, c.conflicts})
			equal(t, r.apply(applied.After, applied.Before).Conflicts, nil)
			equal(t, onDisk(t, dir), before)
		})
	}
}

func TestApplyAvoidsWhatIsNotCheckedOut(t *testing.T) {
	t.Parallel()
	dir := run(t, withSubmodule(t), "submodule deinit sub", "sparse-checkout set --skip-checks in sub", "init -q in/nested")
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"out/c": "blind\n", "sub/s": "blind\n", "in/nested/n": "n\n"})
	equal(t, r.apply(r.start.Commit, tip).Conflicts, []string{"out/c", "sub/s"})
	_, err := r.branch("work", tip)
	fails(t, err, "not checked out")
	check(t, r.CheckBranch(t.Context(), "work"))
}

func TestApplyKeepsPermissions(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, files{"a": "a\n", "b": "b\n", "c": lines, "d": "d\n"})
	for p, perm := range map[string]fs.FileMode{"a": 0o600, "b": 0o640, "c": 0o600, "d": 0o466} {
		check(t, os.Chmod(filepath.Join(dir, p), perm))
	}
	r := newRig(t, dir)
	r.apply(r.start.Commit, r.change(r.start.Commit, files{"a": "A\n", "b": executable + "b\n", "c": gone, "moved": lines, "d": "D\n"}))
	for p, want := range map[string]fs.FileMode{"a": 0o600, "b": 0o750, "moved": 0o600, "d": 0o466} {
		info, err := os.Stat(filepath.Join(dir, p))
		check(t, err)
		equal(t, info.Mode(), want)
	}
}

func TestApplyYieldsToALateEdit(t *testing.T) {
	t.Parallel()
	dir := basic(t)
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"a": edited("9"), "in/b": edited("9"), "z": "worker\n"})
	before, refusal := onDisk(t, dir), errors.New("the journal is full")
	if _, err := r.Apply(t.Context(), r.start.Commit, tip, func(Applied) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	equal(t, onDisk(t, dir), before)

	// The second edit is noticed only after other files have been written.
	late := []files{{"a": edited("1")}, {"z": "user\n"}, nil}
	var last Applied
	applied, err := r.Apply(t.Context(), r.start.Commit, tip, func(a Applied) error {
		equal(t, fixture.Read(dir, "in/b"), lines)
		edit(t, dir, late[0])
		late, last = late[1:], a
		return nil
	})
	check(t, err)
	equal(t, applied, Applied{last.Before, last.After, []string{"z"}})
	equal(t, onDisk(t, dir), files{"a": edited("1", "9"), "in/b": edited("9"), "out/c": "c\n", "z": "user\n"})

	edits := 0
	_, err = r.Apply(t.Context(), applied.After, applied.Before, func(Applied) error {
		edits++
		edit(t, dir, files{"a": edited("9", strconv.Itoa(edits+1))})
		return nil
	})
	fails(t, err, "a changed while")
	equal(t, fixture.Read(dir, "in/b"), edited("9"))
}

func TestApplyIsAllOrNothing(t *testing.T) {
	t.Parallel()
	needsPermissions(t)
	dir := basic(t)
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"a": gone, "a/x": "x\n", "in/b": "b\n", "out/c": "new\n"})
	before := onDisk(t, dir)
	check(t, os.Chmod(filepath.Join(dir, "out"), 0o555))
	defer ondisk.Unprotect(dir)
	_, err := r.Apply(t.Context(), r.start.Commit, tip, nil)
	fails(t, err, "permission denied")
	equal(t, onDisk(t, dir), before)
}

func TestApplyCompletesAnInterruptedRename(t *testing.T) {
	t.Parallel()
	dir := fixture.Repo(t, files{"a": lines})
	r := newRig(t, dir)
	tip := r.change(r.start.Commit, files{"a": gone, "b": edited("1")})
	edit(t, dir, files{"b": edited("1")})
	equal(t, r.apply(r.start.Commit, tip).Conflicts, nil)
	equal(t, onDisk(t, dir), files{"b": edited("1")})
}

func TestStoresShareAFolder(t *testing.T) {
	t.Parallel()
	dir, state := basic(t), fixture.Dir(t, nil)
	var group errgroup.Group
	// Nobody holds the tree's lock here, so a new rig's snapshot would take an apply's temporary file for a leftover.
	ready := make(chan struct{})
	for _, n := range []string{"1", "5", "9"} {
		r := newRig(t, dir, func(o *Options) { o.Dir = state })
		defer func() { equal(t, r.files(r.snap().Commit)["a"], edited("1", "5", "9")) }()
		tip := r.change(r.start.Head, files{"a": edited(n)})
		group.Go(func() error {
			<-ready
			_, err := r.Apply(t.Context(), r.start.Head, tip, nil)
			return err
		})
	}
	close(ready)
	check(t, group.Wait())
}

// TestNoEditIsLost lets the user and a worker change the same few names at random.
func TestNoEditIsLost(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			dir := fixture.Dir(t, files{".gitignore": "*.log\n"})
			scramble(t, random, dir, "start", 5)
			r := newRig(t, dir)
			r.checkout(r.start.Commit)
			workers := scramble(t, random, r.work, "worker", 4)
			tip := r.collect(r.start.Commit, slices.Collect(maps.Keys(workers))...).Commit
			users := scramble(t, random, dir, "user", 4)
			before := onDisk(t, dir)

			applied := r.apply(r.start.Commit, tip)
			got, held := onDisk(t, dir), setOf(applied.Conflicts)
			all := fmt.Sprint(got)
			fixture.Lacks(t, all, "<<<<<<<", "~")
			for _, mark := range users {
				fixture.Contains(t, all, mark)
			}
			for p, mark := range workers {
				if !held.covers(p) {
					fixture.Contains(t, all, mark)
				}
			}
			for p := range held {
				equal(t, got[p], before[p])
			}
			equal(t, r.apply(applied.After, applied.Before).Conflicts, nil)
			equal(t, onDisk(t, dir), before)
		})
	}
}

// scramble makes random edits, and returns by path a unique line that each surviving edit wrote.
func scramble(t *testing.T, random *rand.Rand, dir, who string, edits int) files {
	names := []string{"a", "b", "a/x", "a/y", "b/x", "c", "d.log", "a/e.log"}
	marks := files{}
	for i := range edits {
		p, mark := names[random.IntN(len(names))], fmt.Sprintf("%s-%d\n", who, i)
		present := onDisk(t, dir)
		content, ok := present[p]
		if !ok {
			content = fmt.Sprintf("%[1]d a\n%[1]d b\n%[1]d c\n%[1]d d\n", random.Int())
		}
		switch random.IntN(4) {
		case 0:
			if ok {
				edit(t, dir, files{p: gone})
			}
			continue
		case 1:
			if ok {
				edit(t, dir, files{p: gone})
			}
			p = names[random.IntN(len(names))]
			content += mark
		case 2:
			content += mark
		default:
			content = mark + content
		}
		if _, isFile := present[filepath.Dir(p)]; isFile {
			edit(t, dir, files{filepath.Dir(p): gone})
		}
		edit(t, dir, files{p: content})
		marks[p] = mark
	}
	present := onDisk(t, dir)
	maps.DeleteFunc(marks, func(p, _ string) bool { return present[p] == "" })
	return marks
}

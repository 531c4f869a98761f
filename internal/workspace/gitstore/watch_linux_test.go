package gitstore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/testkit/fixture"
)

var watchedFiles = files{".gitignore": "*.log\nbuild/\n", "a": "one\n", "d/b": "two\n", "d/e/c": "six\n", "f/b": "ten\n", "l": link + "a"}

// watchedRig returns a rig whose slot is checked out and watched, with no file under suspicion.
func watchedRig(t *testing.T) *rig {
	project := fixture.Repo(t, nil)
	edit(t, project, watchedFiles)
	r := newRig(t, project)
	t.Cleanup(r.Close)
	for range searchesBeforeWatch + 1 {
		r.checkout(r.start.Commit)
	}
	if r.watchOf(r.slot(r.work).dir).watcher == nil {
		t.Skip("this system cannot watch files")
	}
	// From here on, only an event can lead to a file's content.
	later := time.Now().Add(time.Hour)
	check(t, os.Chtimes(r.slot(r.work).index, later, later))
	touched, known := r.Touched(t.Context(), r.work)
	if !known || len(touched) > 0 {
		t.Fatalf("%v are touched, and that is known: %t", touched, known)
	}
	return r
}

func (r *rig) shell(script string) {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", script)
	cmd.Dir = r.work
	cmd.Env = fixture.Env(filepath.Dir(r.work))
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

var slotScripts = []string{
	"echo ONE >a",
	"cp -p d/b ../old; echo TWO >d/b; touch -r ../old d/b",
	"sed -i s/six/SIX/ d/e/c",
	"chmod +x d/b",
	"chmod 444 a",
	"chmod 0 d/e",
	"rm d/b",
	"rm -r d",
	"ln d/b ../other; echo TWO >../other; rm ../other",
	"ln d/b d/twin; echo TWO >d/twin; rm d/twin",
	"ln -f d/b f/b; echo TWO >d/b",
	"mv d/b ../away; echo TWO >../away; mv ../away d/b",
	"mv d ../folder; echo SIX >../folder/e/c; mv ../folder d",
	"mv d x; mv f d; mv x f",
	"rm -rf ../real; mv d ../real; ln -s ../real d",
	"cp -pr . ../copy$$; echo SIX >../copy$$/d/e/c; cd ..; mv slot old$$; mv copy$$ slot",
	"ln -sfn d l",
	"rm a; mkdir a; echo new >a/new",
	"rm a; mkfifo a",
	"echo new >d/e/new; mkdir -p n/m empty; echo new >n/m/new",
	"echo notes >d/x.log; mkdir -p d/build only; echo out >d/build/out; echo log >only/y.log",
	"echo '*' >d/.gitignore; echo hidden >d/hidden",
	"echo new >x.log; : >.gitignore",
	"git init -q d/e; git init -q nested",
	"mkdir -p build; mv d/b build/b",
	"echo forced >y.log; git add -f y.log",
	"git switch -qc other; git config core.hooksPath d; mkdir .git/rebase-merge",
	"sed -i s/bare/BARE/ .git/config",
	"mv .git/info ../info$$; ln -s ../../info$$ .git/info",
	"cat a d/b >/dev/null; git status -s",
}

// outcome runs script in the slot, and returns all that the store makes of it, and what the next holder finds.
func (r *rig) outcome(base, script string) (commit, seen string) {
	r.shell("exec 2>/dev/null; " + script + "; true")
	c := r.collect(base)
	// Two slots may differ in empty ignored folders, so this is compared with a search of the same one.
	ignored, err := r.IgnoredPaths(r.t.Context(), r.work)
	check(r.t, err)
	unwatched := &Store{top: r.top, own: r.own}
	searched, err := unwatched.IgnoredPaths(r.t.Context(), r.work)
	check(r.t, err)
	equal(r.t, ignored, searched)
	collected := r.files(c.Commit)
	r.checkout(r.start.Commit)
	r.shell("test ! -L .git/info -a ! -e .git/rebase-merge -a ! -e .git/refs/heads/other && ! grep -q 'BARE' .git/config")
	return c.Commit, fmt.Sprintln(script, collected, c.Refused, c.Ignored, onDisk(r.t, r.work))
}

func unwatchedRig(t *testing.T, like *rig) *rig {
	r := newRig(t, like.top)
	t.Cleanup(r.Close)
	r.noShortcuts = true
	r.checkout(r.start.Commit)
	return r
}

func TestAWatchSeesWhatASearchDoes(t *testing.T) {
	t.Parallel()
	for i, script := range slotScripts {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			watched := watchedRig(t)
			searched := unwatchedRig(t, watched)
			_, got := watched.outcome(watched.start.Commit, script)
			_, want := searched.outcome(searched.start.Commit, script)
			equal(t, got, want)

			// The watch must have come through, and still cover every file.
			watched.shell("for f in a d/b d/e/c f/b; do echo end >$f; done")
			touched, known := watched.Touched(t.Context(), watched.work)
			equal(t, fmt.Sprint(touched, known), "[a d/b d/e/c f/b] true")
		})
	}
}

func TestAWatchFollowsASlotFromCommitToCommit(t *testing.T) {
	t.Parallel()
	watched := watchedRig(t)
	searched := unwatchedRig(t, watched)
	random := rand.New(rand.NewPCG(3, 4))
	commits := map[*rig][]string{watched: {watched.start.Commit}, searched: {searched.start.Commit}}
	for round := range 40 {
		script := slotScripts[random.IntN(len(slotScripts))]
		from := random.IntN(round + 1)
		var seen []string
		for _, r := range []*rig{watched, searched} {
			r.checkout(commits[r][from])
			commit, outcome := r.outcome(commits[r][from], script)
			commits[r] = append(commits[r], commit)
			seen = append(seen, outcome)
		}
		equal(t, seen[0], seen[1])
	}
	for r := range commits { // a script may have moved a locked folder out of the slot
		ondisk.Unprotect(filepath.Dir(r.work))
	}
}

func TestAWatchedSlotNeedsNoGit(t *testing.T) {
	t.Parallel()
	r := watchedRig(t)
	r.checkout(r.start.Commit)
	before := r.plain.ended.Load()
	r.shell("sed -i s/two/TWO/ d/b")
	c := r.collect(r.start.Commit)
	check(t, r.NoteIgnoredWork(t.Context(), r.work, &c))
	r.checkout(r.start.Commit)
	equal(t, r.plain.ended.Load(), before)
	equal(t, onDisk(t, r.work), watchedFiles)
	equal(t, r.files(c.Commit)["d/b"], "TWO\n")
}

func TestAWatchSeesAWriteThroughAMapping(t *testing.T) {
	t.Parallel()
	r := watchedRig(t)
	f, err := os.OpenFile(filepath.Join(r.work, "a"), os.O_RDWR, 0)
	check(t, err)
	memory, err := unix.Mmap(int(f.Fd()), 0, 3, unix.PROT_WRITE, unix.MAP_SHARED)
	check(t, err)
	check(t, f.Close())
	copy(memory, "ONE")
	check(t, unix.Munmap(memory))
	fixture.Eventually(t, func() bool { // a process that another test is starting may still share the mapping
		return r.files(r.collect(r.start.Commit).Commit)["a"] == "ONE\n"
	})
}

func TestAFullQueueOfEventsLosesNoEdit(t *testing.T) {
	t.Parallel()
	r := watchedRig(t)
	room, err := strconv.Atoi(strings.TrimSpace(fixture.Read("/proc/sys/fs/fanotify", "max_queued_events")))
	if err != nil || room > 20_000 {
		t.Skip("the queue is too long to fill")
	}
	// Events of one file are merged, so it takes as many files as the queue has room for.
	w := r.watchOf(r.slot(r.work).dir)
	crowd := t.TempDir()
	for i := range room + 1 {
		file := filepath.Join(crowd, strconv.Itoa(i))
		check(t, os.WriteFile(file, nil, 0o600))
		id, err := w.watcher.AddFile(file)
		if err != nil {
			t.Skip("too few files can be watched:", err)
		}
		w.paths[id] = "untracked"
		check(t, os.Remove(file))
	}
	r.shell("echo other >d/b")
	equal(t, r.files(r.collect(r.start.Commit).Commit)["d/b"], "other\n")
	equal(t, w.watcher == nil, true)
}

func TestACheckoutDoesNotWriteThroughAHardLink(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": "a long text", "b": "a long text"}))
	next := r.change(r.start.Commit, files{"a": "short", "b": "short"})
	r.checkout(next)
	outside := filepath.Join(filepath.Dir(r.work), "outside")
	check(t, os.Link(filepath.Join(r.work, "a"), outside))
	check(t, r.MarkClean(r.work))
	r.checkout(r.start.Commit)
	equal(t, fixture.Read(outside, ""), "short")
	check(t, r.MarkClean(r.work))
	r.checkout(next)
	equal(t, onDisk(t, r.work), files{"a": "short", "b": "short"})
}

func TestAnIndexThatAnotherProcessWroteIsReadAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": "1"}))
	next := r.change(r.start.Commit, files{"a": "2"})
	r.checkout(next)
	other, err := Open(t.Context(), Options{Project: r.top, Dir: r.dir, Env: r.plain.env})
	check(t, err)
	defer other.Close()
	check(t, other.Checkout(t.Context(), r.work, r.start.Commit, r.start.Commit))
	x, err := r.readIndex(r.slot(r.work).index)
	check(t, err)
	equal(t, x.get("a").id, r.idOf("blob", []byte("1")))
}

package gitstore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/files/ondisk"
)

// randomScript returns a few commands on the same few names, so that they undo and cross each other.
func randomScript(random *rand.Rand) string {
	steps := []string{
		"echo N >P", "echo N >P", "mkdir -p P; echo N >P/b", "mkdir -p P", "rm -f P", "rm -f P/*", "rm -rf P", "cat P P/*",
		"mv -T P Q", "mv -T P ../out; mv -T Q P; mv -T ../out Q", "cp -a P ../out; rm -rf P; mv -T ../out P",
		"ln -f P Q", "ln -f P ../twin", "echo N >../twin", "ln -sT b P", "chmod +x P", "chmod 600 ./P/b", "touch P",
		"echo N >P/x.log", "mkdir P/build; echo N >P/build/b", "echo b >P/.gitignore", "echo d/ >.gitignore",
	}
	paths := []string{"a", "d", "d", "d/b", "d/e", "d/e", "d/e/c", "f", "f/b", "f/e", "n"}
	var script strings.Builder
	script.WriteString("exec >/dev/null 2>&1; ")
	for range 1 + random.IntN(4) {
		names := strings.NewReplacer(
			"P", paths[random.IntN(len(paths))], "Q", paths[random.IntN(len(paths))], "N", fmt.Sprint(100+random.IntN(900)))
		script.WriteString(names.Replace(steps[random.IntN(len(steps))]) + "; rm -rf ../out; ")
	}
	return script.String()
}

// agreesWithGit fails unless the watch finds all that a search of the same slot does.
func (r *rig) agreesWithGit() {
	r.t.Helper()
	sl := r.slot(r.work)
	for _, flags := range [][]string{nil, {"--directory"}} {
		got, err := sl.fastStatus(r.t.Context(), flags...)
		if err != nil {
			return
		}
		searched := sl
		searched.store = &Store{}
		want, err := searched.status(r.t.Context(), flags...)
		check(r.t, err)
		equal(r.t, fmt.Sprint(got.others), fmt.Sprint(want.others))
		// The watch compares finer times than git, and so may list more.
		missed := slices.DeleteFunc(pathsOf(want.changed), setOf(pathsOf(got.changed)).has)
		equal(r.t, fmt.Sprint(missed), "[]")
	}
}

func TestAWatchAgreesWithGitAfterRandomCommands(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := watchedRig(t)
			defer ondisk.Unprotect(filepath.Dir(r.work))
			random := rand.New(rand.NewPCG(seed, 1))
			commits := []string{r.start.Commit}
			for range 15 {
				base := commits[random.IntN(len(commits))]
				r.checkout(base)
				r.agreesWithGit()
				found := onDisk(t, r.work)
				for p, content := range r.files(base) {
					equal(t, p+" "+found[p], p+" "+content)
				}
				for range 2 {
					script := randomScript(random)
					t.Log(script)
					r.shell(script)
					r.agreesWithGit()
				}
				if random.IntN(4) > 0 { // a check's changes are not collected
					commits = append(commits, r.collect(base).Commit)
				}
			}
		})
	}
}

func TestAWatchSeesAFolderReplacedWhileItIsInUse(t *testing.T) {
	t.Parallel()
	r := watchedRig(t)
	held, err := os.Open(filepath.Join(r.work, "f")) // as by a server that was started there
	check(t, err)
	defer func() { _ = held.Close() }()
	r.shell("rm f/b")
	r.agreesWithGit()
	r.shell("rmdir f; mkdir f; echo new >f/new")
	equal(t, r.files(r.collect(r.start.Commit).Commit)["f/new"], "new\n")
}

func TestACheckoutRestoresThePermissionsOfAFileThatItRewrites(t *testing.T) {
	t.Parallel()
	r := watchedRig(t)
	mode := func() os.FileMode {
		info, err := os.Stat(filepath.Join(r.work, "a"))
		check(t, err)
		return info.Mode()
	}
	want := mode()
	for _, permissions := range []string{"600", "444", "666"} {
		r.shell("echo other >a; chmod " + permissions + " a")
		r.collect(r.start.Commit)
		r.checkout(r.start.Commit)
		equal(t, mode(), want)
	}
}

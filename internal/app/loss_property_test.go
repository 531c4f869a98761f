package app_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// Every line that a worker or the user wrote is delivered, was knowingly replaced, or is reported with a saved patch.
func TestNoLineIsLostAmongSeveralRuns(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			newScene(t, rand.New(rand.NewPCG(seed, 1))).play()
		})
	}
}

// A scene is one repository, in which a user and several runs work at once.
type scene struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	runs   []*trial
	// authors has the run that writes each line, or nil for the user.
	authors map[string]*trial

	mu sync.Mutex
	// shown is all that workers saw in a conflict, or were told they had dropped.
	shown string
}

// sceneFolder holds the scene's files. The runs start in it and in the folders above.
const sceneFolder = "a/b"

func newScene(t *testing.T, random *rand.Rand) *scene {
	files := fixture.Files{".gitignore": "build/\n"}
	for i := range 3 {
		for line := range 24 {
			files[fmt.Sprintf("%s/f%d", sceneFolder, i)] += fmt.Sprintf("file %d line %d\n", i, line)
		}
	}
	sc := &scene{t: t, random: random, dir: fixture.Repo(t, files), authors: map[string]*trial{}}
	home := t.TempDir()
	for i := range 1 + random.IntN(3) {
		sc.addRun(i, home)
	}
	return sc
}

// insertion returns a command that adds a new line to file, and notes its author.
func (sc *scene) insertion(file string, author *trial) string {
	line := fmt.Sprintf("line-%d.", len(sc.authors))
	sc.authors[line] = author
	at := 1 + 6*sc.random.IntN(4)
	return fmt.Sprintf("{ head -n %d %s; echo %s; tail -n +%d %[2]s; } >%[2]s.new; mv %[2]s.new %[2]s; ", at, file, line, at+1)
}

func (sc *scene) addRun(index int, home string) {
	start := []string{".", "a", sceneFolder}[sc.random.IntN(3)]
	folder, _ := filepath.Rel(start, sceneFolder)
	tr := &trial{dir: filepath.Join(sc.dir, start), home: home}
	var tasks []s.Call
	workers := map[string]s.Script{}
	for i := range 1 + sc.random.IntN(4) {
		name := fmt.Sprintf("worker-%d-%d.", index, i)
		tasks = append(tasks, s.Task("code", name))
		workers[name] = sc.worker(tr, folder, name)
	}
	tr.script = func(r *s.Request) s.Reply {
		if worker := workers[r.Task()]; worker != nil {
			return worker(r)
		}
		if r.Turn() == 0 {
			return s.Use(tasks...)
		}
		return s.Say("ok")
	}
	command := sc.usersCommand()
	act := sync.OnceFunc(func() {
		sc.mu.Lock()
		defer sc.mu.Unlock()
		shell(sc.t, sc.dir, command)
	})
	tr.opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventLanding {
			act()
		}
	}
	sc.runs = append(sc.runs, tr)
}

// worker returns the script of a worker that edits two places, or moves a file to where git ignores it.
func (sc *scene) worker(tr *trial, folder, name string) s.Script {
	file := fmt.Sprintf("%s/f%d", folder, sc.random.IntN(3))
	edit := sc.insertion(file, tr) + sc.insertion(file, tr)
	if sc.random.IntN(4) == 0 {
		own := folder + "/own-" + name
		fixture.Write(sc.t, tr.dir, fixture.Files{own: strings.Repeat("the user's draft for "+name+"\n", 20) + "draft-" + name + "\n"})
		sc.authors["draft-"+name] = nil
		edit += fmt.Sprintf("mkdir -p %[1]s/build; mv %[2]s %[1]s/build/; ", folder, own)
	}
	fromMemory := sc.random.IntN(3) > 0
	var remembered string
	return func(r *s.Request) s.Reply {
		last := r.Last()
		switch {
		case r.Turn() == 0:
			return s.Use(s.Bash(edit + "cat " + file))
		case r.Turn() == 1:
			remembered = strings.TrimSpace(last.Text) + "\n"
		case last.Role == "user" && !fromMemory:
			return s.Use(s.Bash(fmt.Sprintf("grep -v '^[<=>]' %[1]s >%[1]s.new; mv %[1]s.new %[1]s", file)))
		case last.Role == "user":
			return s.Use(s.Bash(fmt.Sprintf("sed -n '/^<<<<<<</,/^>>>>>>>/p' %[1]s; printf %%s '%[2]s' >%[1]s", file, remembered)))
		case fromMemory:
			sc.mu.Lock()
			defer sc.mu.Unlock()
			sc.shown += last.Text
		}
		return s.Say("ok")
	}
}

// usersCommand returns what the user does during a run. None of it drops a line.
func (sc *scene) usersCommand() string {
	const git = "git -c user.name=u -c user.email=u@example.com "
	note := fmt.Sprintf("note-%d.", len(sc.authors))
	sc.authors[note] = nil
	// The line goes to a file of the user's alone, since an edit at the instant of a delivery has no defined result.
	command := fmt.Sprintf("echo %s >>notes; ", note)
	return command + []string{
		"git gc -q --prune=now",
		"git add notes; " + git + "commit -q -m Notes",
		"git add notes; " + git + "commit -q --amend -m Again; git reflog expire --expire=now --all; git gc -q --prune=now",
		"git add .gitignore notes; git reset -q; git gc -q --prune=now",
		"git switch -q -c " + note + "work",
	}[sc.random.IntN(5)]
}

func (sc *scene) play() {
	t := sc.t
	var running sync.WaitGroup
	for _, tr := range sc.runs {
		session := tr.setUp(t)
		running.Go(func() { tr.result = session.Run(t.Context(), tr.task) })
	}
	running.Wait()

	tree := shell(t, sc.dir, `find . -type f ! -path './.git/*' -exec cat {} +`)
	fixture.Lacks(t, tree, "<<<<<<<", ">>>>>>>")
	saved := map[*trial]string{}
	for _, tr := range sc.runs {
		switch tr.result.Status {
		case orchestrator.StatusDone:
		case orchestrator.StatusIncomplete:
			for _, path := range tr.result.Patches {
				saved[tr] += fixture.Read(path, "")
			}
		default:
			t.Errorf("a run is %s: %s", tr.result.Status, tr.problem())
		}
	}
	for line, author := range sc.authors {
		replaced := author != nil && strings.Contains(sc.shown, line)
		if !strings.Contains(tree, line) && !replaced && !strings.Contains(saved[author], "+"+line) {
			t.Errorf("%s is lost", line)
		}
	}
}

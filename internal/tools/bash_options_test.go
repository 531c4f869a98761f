//go:build unix

package tools

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestBashRunsInCwd(t *testing.T) {
	a := newAgent(t, files{"notes": "root", "web/notes": "web", "it's; odd/notes": "odd", "-/notes": "dash", "private/notes": ""})
	a.must(os.Symlink("web", a.path("link")))
	a.must(os.Symlink(t.TempDir(), a.path("away")))
	a.config.Hidden = func(rel string, _ bool) bool { return rel == "private" }
	var judged []string
	a.config.Approve = func(_ context.Context, command string) error {
		judged = append(judged, command)
		return nil
	}
	for _, c := range [][2]string{{".", "root"}, {"link", "web"}, {a.path("web"), "web"}, {"it's; odd", "odd"}, {"-", "dash"}} {
		a.gives("bash", args{"command": "cat notes", "cwd": c[0]}, c[1])
	}
	want := []string{"cat notes", "cd web; cat notes", "cd web; cat notes", `cd 'it'\''s; odd'; cat notes`, "cd ./-; cat notes"}
	if !slices.Equal(judged, want) {
		t.Errorf("the rules saw %q, want %q", judged, want)
	}
	for cwd, fault := range map[string]string{"..": faultOutside, "away": faultOutside, "wbe": faultNotFound, "notes": faultArguments, "private": faultPrivate} {
		a.says("bash", args{"command": "rm notes", "cwd": cwd}, fault)
	}

	// The folder goes while the user is asked.
	a.config.Approve = func(context.Context, string) error { return os.RemoveAll(a.path("web")) }
	a.says("bash", args{"command": "true; rm notes", "cwd": "web"}, faultExit)
	a.holds("notes", "root")
}

func TestATimeoutInMillisecondsIsRecognized(t *testing.T) {
	for given, want := range map[int]int{0: 120, 5: 5, 1800: 1800, 3600: 1800, 2500: 3, 5000: 5, 120_000: 120, 7_200_000: 1800} {
		if got := (bashArgs{Timeout: given}).seconds(); got != want {
			t.Errorf("%d is taken for %d seconds, want %d", given, got, want)
		}
	}
}

// startsJob starts a background command, and returns the path of its output.
func (a *agent) startsJob(in args) string {
	a.Helper()
	if a.config.SpillDir == "" {
		a.config.SpillDir = a.TempDir()
		a.config.ReadOnly = func() []string { return []string{a.config.SpillDir} }
	}
	in["background"] = true
	_, after, _ := strings.Cut(a.says("bash", in, "", "Started job", "`wait %", "`kill %").Text, "code, in ")
	log, _, _ := strings.Cut(after, "\n")
	return log
}

func (a *agent) awaitsInFile(name, line string) {
	a.Helper()
	a.says("bash", args{"command": "until grep -qF '" + line + "' " + name + "; do sleep 0.01; done", "timeout": 20}, "")
}

func TestABackgroundCommandCanBeReadAwaitedAndStopped(t *testing.T) {
	a := newAgent(t, files{"web/name": "ready\n"})
	log := a.startsJob(args{"command": "mkfifo go; cat name; cat go; exit 3", "cwd": "web"})
	a.awaitsInFile(log, "ready")
	a.says("read", args{"path": log}, "", "ready")
	a.says("bash", args{"command": "wait %1", "timeout": 1}, faultTimeout, "still running", log)
	a.says("bash", args{"command": "kill %1; true"}, "", "only as the whole command")
	a.gives("bash", args{"command": "echo later >web/go"}, "[No output.]")
	a.says("bash", args{"command": "wait %1"}, faultExit, "exit code 3\nready\nlater")
	a.says("read", args{"path": log}, "", "later", "[exit code 3]")

	// The shell exits at once here, and what it leaves is still logged and stopped.
	log = a.startsJob(args{"command": "mkfifo go; (cat go; exec sleep 1000 3>alive) &"})
	a.says("bash", args{"command": "wait %2"}, "", "exit code 0")
	a.gives("bash", args{"command": "mkfifo alive; echo left >go; exec 3<alive; (cat <&3; echo gone >state) &"}, "[No output.]")
	a.awaitsInFile(log, "left")
	a.says("bash", args{"command": "kill %2"}, "", "Job 2 has ended")
	a.awaitsInFile("state", "gone")

	a.startsJob(args{"command": "sleep 1000"})
	a.says("bash", args{"command": "kill -9 %3"}, "", "exit code 143")
	a.startsJob(args{"command": "sleep 1000", "timeout": 1})
	a.says("bash", args{"command": "wait %4"}, faultTimeout, "killed at its timeout")
	a.startsJob(args{"command": "sleep 1000"})
	a.must(a.Close())
	a.says("bash", args{"command": "wait %5"}, faultExit)
	a.says("bash", args{"command": "kill %6"}, faultArguments, "no job 6")
}

func TestABackgroundCommandsOutputIsBounded(t *testing.T) {
	a := newAgent(t, nil)
	log := a.startsJob(args{"command": "yes " + strings.Repeat("x", 999) + " | head -n 18000; echo last"})
	a.says("bash", args{"command": "wait %1"}, "", "last")
	data, err := os.ReadFile(log)
	a.must(err)
	got := string(data)
	if len(got) > 16<<20 || !strings.HasPrefix(got, "[Earlier output was dropped.]\n") || !strings.HasSuffix(got, "x\nlast\n\n[exit code 0]\n") {
		t.Errorf("the log has %d bytes: %.100q", len(got), got)
	}
}

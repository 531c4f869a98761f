package proc

import "github.com/muster/muster/internal/shell/subprocess"

const systemShell = "sh"

// A tree is a job object, which holds a shell's descendants and kills them when it is released.
type tree struct{ release func() }

// track returns the tree of the shell with that id. If it fails, it kills the shell.
func track(shell int, _ string, _ bool) (*tree, error) {
	release, err := subprocess.NewJob(shell)
	return &tree{release: release}, err
}

// prune has nothing to do: unlike a process id, a handle cannot come to mean a stranger.
func (*tree) prune() {}

func kill(trees ...*tree) error {
	for _, t := range trees {
		t.release()
	}
	return nil
}

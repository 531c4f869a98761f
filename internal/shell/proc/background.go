package proc

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
)

// Background is a command that runs while its [Group] takes others.
type Background struct {
	// Number counts the group's background commands, from 1.
	Number int
	// Log is the absolute path of the file that gets the output as it comes, without Secrets,
	// and a line with the exit code. It starts afresh whenever it has grown to 16 MB.
	Log string

	tree    *tree
	cancel  context.CancelFunc
	outcome Outcome       // set before ended is closed
	ended   chan struct{} // closed when the shell has exited
	logged  chan struct{} // closed when the log is complete
}

// Start starts c and returns at once. c needs a SpillDir, and its Tee is not used.
// It runs until it exits, times out or is stopped, or until [Group.Close].
func (g *Group) Start(c Command) (*Background, error) {
	file, err := createSpill(c.SpillDir)
	if err != nil {
		return nil, fmt.Errorf("save the command's output: %w", err)
	}
	log := &liveLog{file: file}
	c.Tee = log
	c.later = log

	g.mu.Lock()
	defer g.mu.Unlock()
	sh, j, err := g.launch(c)
	if err != nil {
		_ = file.Close() // it is empty
		return nil, fmt.Errorf("start command: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &Background{
		Number: len(g.background) + 1,
		Log:    file.Name(),
		tree:   j.tree,
		cancel: cancel,
		ended:  make(chan struct{}),
		logged: make(chan struct{}),
	}
	g.background = append(g.background, b)
	go func() {
		defer close(b.logged)
		b.outcome, _ = j.await(ctx, sh, c) // the only error is that it was stopped
		why := ""
		if b.outcome.TimedOut {
			why = ", killed at its timeout"
		}
		fmt.Fprintf(log, "\n[exit code %d%s]\n", b.outcome.ExitCode, why)
		close(b.ended)
		<-j.output.done
		_ = file.Close() // nobody is left to tell
	}()
	return b, nil
}

// Background returns the background command with that number, or nil.
func (g *Group) Background(number int) *Background {
	g.mu.Lock()
	defer g.mu.Unlock()
	if number < 1 || number > len(g.background) {
		return nil
	}
	return g.background[number-1]
}

// Wait returns how the command ended, or the error of ctx if that ends first. The command then runs on.
func (b *Background) Wait(ctx context.Context) (Outcome, error) {
	select {
	case <-b.ended:
		return b.outcome, nil
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
}

// Stop kills all that the command started, and returns how it ended. It is an error if a process survives.
func (b *Background) Stop() (Outcome, error) {
	b.cancel()
	<-b.ended
	return b.outcome, kill(b.tree) // the shell may have exited earlier, and left something running
}

// A liveLog is a file that keeps the latest part of a stream. It is safe for concurrent use.
type liveLog struct {
	mu   sync.Mutex
	file *os.File
	size int
}

// Write never fails, since a full disk must not block the command.
func (l *liveLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > maxSpillBytes {
		l.restart()
	}
	l.size += len(p)
	_, _ = l.file.Write(p)
	return len(p), nil
}

// restart drops all but the last screens of the file.
func (l *liveLog) restart() {
	tail := make([]byte, tailBytes)
	n, _ := l.file.ReadAt(tail, int64(l.size-tailBytes))
	_ = l.file.Truncate(0)
	_, _ = l.file.Seek(0, io.SeekStart)
	l.size, _ = fmt.Fprintf(l.file, "[Earlier output was dropped.]\n%s", tail[:n])
}

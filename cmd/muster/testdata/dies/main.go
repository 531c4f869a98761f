// Command dies is muster, except that it is killed on printing line $DIE_AFTER. With
// --output jsonl, that is the moment after the journal has that record.
package main

import (
	"context"
	"os"
	"strconv"

	"github.com/muster/muster/internal/cli"
)

type fuse struct{ left int }

func (f *fuse) Write(line []byte) (int, error) {
	if f.left--; f.left == 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
	return len(line), nil
}

func main() {
	lines, _ := strconv.Atoi(os.Getenv("DIE_AFTER"))
	os.Exit(cli.Main(context.Background(), cli.Process{Args: os.Args[1:], Stdin: os.Stdin, Stdout: &fuse{lines}, Stderr: os.Stderr}))
}

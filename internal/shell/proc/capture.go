package proc

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"sync"

	"github.com/muster/muster/internal/text/secret"
)

// A capture reads a command's output from a pipe.
//
// The end of the pipe does not say when the command is over, since background processes hold
// it open. So once the shell has exited, finish sends a random marker down the same pipe:
// all that the shell wrote is ahead of it, and none of it is lost to a guessed delay.
type capture struct {
	r, w   *os.File
	marker []byte
	mark   sync.Once
	text   string        // set before ready is closed
	log    string        // likewise
	ready  chan struct{} // closed at the marker
	done   chan struct{} // closed at the end of the pipe
}

// newCapture takes over both ends of a pipe.
func newCapture(r, w *os.File, command Command) *capture {
	c := &capture{
		r:      r,
		w:      w,
		marker: []byte(rand.Text()),
		ready:  make(chan struct{}),
		done:   make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		out := &output{dir: command.SpillDir, saveShort: command.Save}
		var all io.Writer = out
		if command.Tee != nil {
			all = io.MultiWriter(out, command.Tee)
		}
		// Secrets go before anything is cut or saved: half of one could not be recognized.
		redacted := secret.NewWriter(all, command.Secrets)
		after := readUntil(r, c.marker, func(p []byte) { _, _ = redacted.Write(p) })
		_ = redacted.Close() // only Tee can fail
		c.text = out.finish()
		c.log = out.path()
		close(c.ready)
		// A background server would block on a full pipe, and die on a closed one.
		if command.later == nil {
			_, _ = io.Copy(io.Discard, r)
		} else {
			later := secret.NewWriter(command.later, command.Secrets)
			_, _ = io.Copy(later, io.MultiReader(bytes.NewReader(after), r))
			_ = later.Close()
		}
		_ = r.Close()
	}()
	return c
}

// readUntil passes on all that r yields before marker, or before an error. It returns what it has read beyond marker.
func readUntil(r io.Reader, marker []byte, emit func([]byte)) []byte {
	buf := make([]byte, 32<<10)
	held := 0 // bytes kept back because they may be the start of the marker
	for {
		n, err := r.Read(buf[held:])
		before, after, found := bytes.Cut(buf[:held+n], marker)
		if found || err != nil {
			emit(before)
			return after
		}
		// No more is held than must be, or a server's last line would not show until its next.
		safe := max(0, len(before)-len(marker)+1)
		for !bytes.HasPrefix(marker, before[safe:]) {
			safe++
		}
		emit(before[:safe])
		held = copy(buf, before[safe:])
	}
}

// finish sets text and log from the output so far, and leaves out what comes later.
func (c *capture) finish() {
	c.mark.Do(func() {
		// The marker is short enough to be written in one piece.
		if _, err := c.w.Write(c.marker); err != nil {
			_ = c.r.Close()
		}
		_ = c.w.Close()
	})
	<-c.ready
}

// close stops reading, even if some process still holds the pipe.
func (c *capture) close() {
	c.finish()
	_ = c.r.Close() // the reader may have closed it already
	<-c.done
}

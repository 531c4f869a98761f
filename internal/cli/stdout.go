package cli

import (
	"errors"
	"io"
	"sync/atomic"
	"syscall"
)

// checked keeps a stream's first failure, so that a result cut short by a full disk does not exit 0.
// A reader that has left is no failure: head does that.
type checked struct {
	io.Writer
	err atomic.Pointer[error]
}

func (c *checked) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		c.err.CompareAndSwap(nil, &err)
	}
	return n, err
}

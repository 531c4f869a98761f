package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
)

var errStopping = errors.New("the server is stopping")

// clientInput calls ended at the end of what the client sends. Close leaves it open.
type clientInput struct {
	in    io.Reader
	ended func()
}

func (c clientInput) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if err != nil {
		c.ended()
	}
	return n, err
}

func (clientInput) Close() error { return nil }

// clientOutput gives up a write once lifetime has ended. The SDK waits for its writes, so a client
// that has stopped reading would otherwise keep the server from ending. Close leaves it open.
type clientOutput struct {
	out      io.Writer
	lifetime context.Context
}

func (c clientOutput) Write(p []byte) (int, error) {
	if c.lifetime.Err() != nil {
		return 0, errStopping
	}
	data := bytes.Clone(p) // the write may outlast this call
	done := make(chan error, 1)
	go func() {
		_, err := c.out.Write(data)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-c.lifetime.Done():
		return 0, errStopping
	}
}

func (clientOutput) Close() error { return nil }

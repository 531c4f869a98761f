package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// echoTime is how long after the first signal another counts as the same one.
	// timeout(1) and some supervisors signal both the process and its group.
	echoTime = 250 * time.Millisecond
	// maxStackDump has room for the stacks of some hundreds of goroutines.
	maxStackDump = 1 << 20
)

// signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) Error() string { return syscall.Signal(s).String() }

// exitCode follows the shell's convention.
func (s signalled) exitCode() int { return 128 + int(s) }

// endingSignal returns the signal that ended ctx, if one did.
func endingSignal(ctx context.Context) (signalled, bool) {
	return errors.AsType[signalled](context.Cause(ctx))
}

// notifyOfInterrupts relays Ctrl-C, SIGTERM and a hang-up to signals.
func notifyOfInterrupts(signals chan<- os.Signal) {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// discardSignal keeps s from ending the process. Unlike [signal.Ignore], child processes do not inherit that.
func discardSignal(s os.Signal) {
	signal.Notify(make(chan os.Signal, 1), s)
}

// withSignals returns a context that ends on Ctrl-C, SIGTERM or a hang-up.
// A second signal, unless it is an echo or another hang-up, then ends the process at once.
func withSignals(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	notifyOfInterrupts(signals)
	// A reader that goes away must not kill muster in the middle of an edit.
	discardSignal(syscall.SIGPIPE)
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case s := <-signals:
			if s == syscall.SIGHUP { // a terminal that closes sends it through the kernel and again through the shell
				discardSignal(syscall.SIGHUP)
			}
			time.AfterFunc(echoTime, func() { signal.Stop(signals) })
			cancel(signalled(s.(syscall.Signal)))
		case <-ctx.Done():
			signal.Stop(signals)
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// onFatalSignal calls abort for a signal that would end the process at once: SIGQUIT, or the second
// of those that [withSignals] takes. It calls now once for each signal. stop may be called more than once.
func onFatalSignal(now func() time.Time, abort func(syscall.Signal)) (stop func()) {
	signals := make(chan os.Signal, 2)
	notifyOfInterrupts(signals)
	signal.Notify(signals, syscall.SIGQUIT)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var first time.Time
		for s := range signals {
			arrived := now()
			if first.IsZero() {
				first = arrived
			}
			isSecond := arrived.Sub(first) > echoTime && s != syscall.SIGHUP
			if isSecond || s == syscall.SIGQUIT {
				abort(s.(syscall.Signal))
			}
		}
	}()
	return sync.OnceFunc(func() {
		signal.Stop(signals)
		close(signals)
		<-done
	})
}

// die ends the process with the exit code of s, and for SIGQUIT with the stacks that Go would print.
func die(s syscall.Signal) {
	if s == syscall.SIGQUIT {
		stacks := make([]byte, maxStackDump)
		n := runtime.Stack(stacks, true)
		_, _ = os.Stderr.Write(stacks[:n]) // there is nowhere to report a failure
	}
	os.Exit(signalled(s).exitCode())
}

// unlessInterrupted waits for a read that cannot be cancelled, such as of standard input.
// If ctx ends first the read is abandoned, since the process is about to exit.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		var zero T
		return zero, context.Cause(ctx)
	}
}

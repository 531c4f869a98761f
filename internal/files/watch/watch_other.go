//go:build !linux

package watch

import "errors"

// Watcher does not exist on this system.
type Watcher struct{}

// New returns [errors.ErrUnsupported].
func New(string) (*Watcher, error) { return nil, errors.ErrUnsupported }

// AddFile returns [errors.ErrUnsupported].
func (*Watcher) AddFile(string) (ID, error) { return "", errors.ErrUnsupported }

// AddFolder returns [errors.ErrUnsupported].
func (*Watcher) AddFolder(string) (ID, error) { return "", errors.ErrUnsupported }

// Events returns [errors.ErrUnsupported].
func (*Watcher) Events() ([]Event, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Watcher) Close() {}

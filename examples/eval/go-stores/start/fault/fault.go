// Package fault has the errors that the stores share.
package fault

import "errors"

// ErrNotFound says that no record has the id.
var ErrNotFound = errors.New("not found")

package forge

import "errors"

// IsFault reports whether err is the server's or the network's, so that the same request may go better later.
func IsFault(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return isFault(err) || ok && refusal.limited
}

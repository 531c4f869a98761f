package walk

import "os"

// An Opener opens folders below a root. The Root itself makes system calls for each name in a
// path, which would be a fifth of the cost of a search. It is safe for concurrent use, and must be closed.
type Opener struct {
	Root *os.Root
	top  *os.File // nil if it could not be opened
}

// NewOpener returns an Opener for root.
func NewOpener(root *os.Root) Opener {
	top, _ := root.Open(".") // the root gives the error again for each folder
	return Opener{Root: root, top: top}
}

// Close leaves the root open.
func (o Opener) Close() { _ = o.top.Close() }

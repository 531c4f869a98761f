//go:build unix && !linux

package walk

import "errors"

func openBeneath(int, string) (fd int, err error) { return 0, errors.ErrUnsupported }

//go:build !darwin

package deps

// clone leaves the work to io.Copy. On Linux that calls copy_file_range, which
// makes a reflink where the file system has them.
func clone(_, _ string) bool { return false }

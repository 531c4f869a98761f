// Package watch has the kernel report which files and folders were touched, so that nobody has to search for them.
//
// It watches each file itself, since a folder is not told of a write through a hard link that lies elsewhere. That takes
// many watches, so on Linux it uses fanotify, and leaves those of inotify to the user's editor. Other systems have no watcher.
package watch

// ID stands for one file or folder, under whatever names it has.
type ID string

// Event says that a file or folder was touched. For a folder, that includes the coming and going of its entries.
type Event struct {
	ID ID
	// OnlyOpened says that nothing is known to have changed. A write through a memory mapping
	// looks like this until the mapping ends. Only other processes cause such events.
	OnlyOpened bool
	// Gone says that the file no longer exists under any name, and so is no longer watched.
	Gone bool
}

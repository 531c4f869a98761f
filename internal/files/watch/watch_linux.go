package watch

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	selfEvents   = unix.FAN_ATTRIB | unix.FAN_MOVE_SELF | unix.FAN_DELETE_SELF
	fileEvents   = selfEvents | unix.FAN_OPEN | unix.FAN_MODIFY | unix.FAN_CLOSE_WRITE
	folderEvents = selfEvents | unix.FAN_CREATE | unix.FAN_DELETE | unix.FAN_MOVE | unix.FAN_ONDIR
)

// localSystems are the file systems that only this kernel writes to, and on which a file keeps its handle.
var localSystems = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC}

var errLost = errors.New("some changes to files were not reported")

// Watcher collects the events of the files that were added to it. It is not safe for concurrent use.
type Watcher struct {
	fd, mount, pid int
	cleanup        runtime.Cleanup
	buffer         [4096]byte
}

// New returns a watcher for files on the mount of dir. It needs Linux 5.13, and most containers forbid it.
func New(dir string) (*Watcher, error) {
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); err != nil {
		return nil, os.NewSyscallError("statfs", err)
	}
	if !slices.Contains(localSystems, uint32(system.Type)) {
		return nil, errors.ErrUnsupported
	}
	_, mount, err := unix.NameToHandleAt(unix.AT_FDCWD, dir, 0)
	if err != nil {
		return nil, os.NewSyscallError("name_to_handle_at", err)
	}
	fd, err := unix.FanotifyInit(unix.FAN_CLOEXEC|unix.FAN_NONBLOCK|unix.FAN_REPORT_FID, unix.O_RDONLY)
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	// As an os.File, it would wake the runtime's poller at every event.
	w := &Watcher{fd: fd, mount: mount, pid: os.Getpid()}
	w.cleanup = runtime.AddCleanup(w, closeFD, fd)
	return w, nil
}

func closeFD(fd int) { _ = unix.Close(fd) }

// Close ends all watches. It must be the last call.
func (w *Watcher) Close() {
	w.cleanup.Stop()
	closeFD(w.fd)
}

// AddFile watches the file or the link at path, unless it does already.
func (w *Watcher) AddFile(path string) (ID, error) { return w.add(path, 0, fileEvents) }

// AddFolder watches the folder at path, but not the files in it. It follows no link.
func (w *Watcher) AddFolder(path string) (ID, error) {
	return w.add(path, unix.FAN_MARK_ONLYDIR, folderEvents)
}

func (w *Watcher) add(path string, flags uint, events uint64) (ID, error) {
	defer runtime.KeepAlive(w)
	handle, mount, err := unix.NameToHandleAt(unix.AT_FDCWD, path, 0)
	if err != nil {
		return "", os.NewSyscallError("name_to_handle_at", err)
	}
	if mount != w.mount {
		return "", errors.ErrUnsupported
	}
	err = unix.FanotifyMark(w.fd, unix.FAN_MARK_ADD|unix.FAN_MARK_DONT_FOLLOW|flags, events, unix.AT_FDCWD, path)
	return ID(handle.Bytes()), os.NewSyscallError("fanotify_mark", err)
}

// Events returns what has happened since the last call, and does not wait. After an error, such as
// that of a full queue, anything may have happened.
func (w *Watcher) Events() ([]Event, error) {
	defer runtime.KeepAlive(w)
	var events []Event
	for {
		n, err := unix.Read(w.fd, w.buffer[:])
		if errors.Is(err, unix.EAGAIN) {
			return events, nil
		}
		if err != nil {
			return nil, os.NewSyscallError("read", err)
		}
		read, err := parse(w.buffer[:n], w.pid)
		if err != nil {
			return nil, err
		}
		events = append(events, read...)
	}
}

// These are offsets in an event, which is a fanotify_event_metadata and then a fanotify_event_info_fid.
const (
	maskAt       = 8
	pidAt        = 20
	infoTypeAt   = 24
	handleSizeAt = 36
	handleAt     = 44
)

// parse leaves out the events in which the process self only opened a file.
func parse(data []byte, self int) (events []Event, err error) {
	for len(data) > 0 {
		// The event for a full queue names no file, and so is shorter.
		if len(data) < handleAt || data[infoTypeAt] != unix.FAN_EVENT_INFO_TYPE_FID {
			return nil, errLost
		}
		size := uint64(binary.NativeEndian.Uint32(data))
		mask := binary.NativeEndian.Uint64(data[maskAt:])
		handleEnd := handleAt + uint64(binary.NativeEndian.Uint32(data[handleSizeAt:]))
		if handleEnd > size || size > uint64(len(data)) {
			return nil, errLost
		}
		pid := int(binary.NativeEndian.Uint32(data[pidAt:]))
		event := Event{
			ID:         ID(data[handleAt:handleEnd]),
			OnlyOpened: mask == unix.FAN_OPEN,
			Gone:       mask&unix.FAN_DELETE_SELF != 0,
		}
		if !event.OnlyOpened || pid != self {
			events = append(events, event)
		}
		data = data[size:]
	}
	return events, nil
}

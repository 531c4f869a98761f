package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// mountPrivate cuts a new mount namespace off from the machine's, and gives it a /proc and terminals of its own.
func mountPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("isolate mounts", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return os.NewSyscallError("mount /proc", err)
	}
	err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600")
	return os.NewSyscallError("mount /dev/pts", err)
}

// A mount puts a tree, taken before anything was changed, at a path. With no tree, it covers the path.
type mount struct {
	path string
	tree int
	dir  bool
}

const noTree = -1

// mountLayout does what Landlock cannot. It makes all but the writable paths read-only, which
// protects modes and times and reaches into a writable folder, and it covers the given paths.
func mountLayout(l Layout, covered []string) error {
	l.Writable = slices.Concat(l.Writable, ResolveAll([]string{"/dev/shm"}))
	var mounts []mount
	for _, path := range l.Paths() {
		parent := filepath.Dir(path)
		underCover := Innermost(parent, covered) != "" && l.Hides(parent)
		m := mount{path: path, tree: noTree, dir: isDir(path)}
		var err error
		switch {
		case l.Hides(path):
			if underCover || !slices.Contains(covered, path) {
				continue
			}
			if !m.dir { // a device on a mount without devices cannot be opened, even by root
				m.tree, err = cloneTree(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
			}
		case l.Writes(path) == l.Writes(parent) && !underCover:
			continue
		case l.Writes(path):
			m.tree, err = cloneTree(path, 0)
		default:
			m.tree, err = cloneTree(path, unix.MOUNT_ATTR_RDONLY)
		}
		if err != nil {
			return fmt.Errorf("copy mount of %s: %w", path, err)
		}
		mounts = append(mounts, m)
	}
	if !l.Writes("/") {
		if err := setReadOnly("/"); err != nil {
			return os.NewSyscallError("make mounts read-only", err)
		}
	}
	for i, m := range mounts {
		if err := m.attach(mounts[i+1:]); err != nil {
			return fmt.Errorf("mount %s: %w", m.path, err)
		}
	}
	return mountElsewhere(l.Mounts)
}

// mountElsewhere makes a policy's mounts. It comes last, so that each copy is as read-only and as covered as its
// source. Landlock's rules belong to files and not to paths, so they hold at the targets too.
func mountElsewhere(mounts []Mount) error {
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		var err error
		trees[i], err = cloneTree(m.Source, 0)
		if err != nil {
			return fmt.Errorf("copy mount of %s: %w", m.Source, err)
		}
	}
	for i, m := range mounts {
		if err := (mount{path: m.Target, tree: trees[i]}).attach(nil); err != nil {
			return fmt.Errorf("show %s at %s: %w", m.Source, m.Target, err)
		}
	}
	return nil
}

// attach makes the mount. A cover is an empty folder, but for the places of the later mounts in it.
func (m mount) attach(later []mount) error {
	if m.tree != noTree {
		return unix.MoveMount(m.tree, "", unix.AT_FDCWD, m.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err := unix.Mount("tmpfs", m.path, "tmpfs", 0, "mode=0700"); err != nil {
		return err
	}
	var err error
	for _, inner := range later {
		switch {
		case !Within(inner.path, m.path):
		case inner.dir:
			err = errors.Join(err, os.MkdirAll(inner.path, 0o700))
		default:
			err = errors.Join(err, os.MkdirAll(filepath.Dir(inner.path), 0o700), os.WriteFile(inner.path, nil, 0o600))
		}
	}
	return errors.Join(err, setReadOnly(m.path))
}

// cloneTree returns a detached copy of the mounts at path, with more attributes. The exec closes it.
func cloneTree(path string, attributes uint64) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// setReadOnly also keeps out what the machine mounts later, which would be writable.
func setReadOnly(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE})
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

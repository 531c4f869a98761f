package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	accessRead    = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	accessDevice  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	accessConnect = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// accessFile is all that a rule may say of what is not a folder.
	accessFile = accessRead | accessDevice | accessConnect | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// accessWrite is every right up to accessConnect, except to make devices.
	accessWrite = (accessConnect<<1 - 1) &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)

	// MaxRulesPerFolder is how many entries of a folder get a rule each in a few milliseconds.
	MaxRulesPerFolder = 1000
)

var (
	// devices are all of /dev that can be opened. Root could read hidden files from a disk.
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}
	// userSockets answer questions about users and groups.
	userSockets = []string{"/var/lib/sss/pipes/nss", "/run/systemd/userdb"}
	// networkSockets come with the network: name lookups, and local databases.
	networkSockets = []string{"/run/nscd", "/run/systemd/resolve", "/run/postgresql", "/run/mysqld", "/run/redis"}
)

// A ruleset is a Landlock ruleset in the making.
type ruleset struct {
	fd      int
	handled uint64
}

func newRuleset(attr unix.LandlockRulesetAttr) (ruleset, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, os.NewSyscallError("create Landlock ruleset", errno)
	}
	return ruleset{fd: int(fd), handled: attr.Handled_access_fs}, nil
}

// allow grants access to path and all beneath it. It skips what is missing or out of the user's
// reach, and links: what a link leads to is judged where it is.
func (r ruleset) allow(path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // leaving a rule out only denies more
	}
	defer closeFD(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= accessFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
	if rule.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // a mounted namespace takes no rule, and needs none
		return fmt.Errorf("add Landlock rule for %s: %w", path, errno)
	}
	return nil
}

// enforce restricts this thread, and all that it starts.
func (r ruleset) enforce() error {
	defer closeFD(r.fd)
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.fd), 0, 0); errno != 0 {
		return os.NewSyscallError("enforce Landlock ruleset", errno)
	}
	return nil
}

// restrictScopes keeps signals and abstract sockets among what this thread starts. It is for
// the keeper, not each launcher, so that a command can stop a server that an earlier one started.
func restrictScopes(abi int) error {
	if abi < ABIScopes {
		return nil
	}
	// Every ruleset forbids renames between folders unless it allows them.
	r, err := newRuleset(unix.LandlockRulesetAttr{
		Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER,
		Scoped:            unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	})
	if err != nil {
		return err
	}
	return errors.Join(r.allow("/", unix.LANDLOCK_ACCESS_FS_REFER), r.enforce())
}

// handled returns all that a command is denied unless a rule allows it.
func handled(f Features, network bool) unix.LandlockRulesetAttr {
	since := func(abi int, bits uint64) uint64 {
		if f.ABI < abi {
			return 0
		}
		return bits
	}
	const firstVersion = unix.LANDLOCK_ACCESS_FS_REFER - 1 // the rights of ABI 1
	attr := unix.LandlockRulesetAttr{
		Handled_access_fs: firstVersion |
			since(ABIRefer, unix.LANDLOCK_ACCESS_FS_REFER) |
			since(ABITruncate, unix.LANDLOCK_ACCESS_FS_TRUNCATE) |
			since(ABIIoctl, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV) |
			since(ABISockets, accessConnect),
	}
	if !network && !f.Network {
		attr.Handled_access_net = since(ABITCP, unix.LANDLOCK_ACCESS_NET_BIND_TCP|unix.LANDLOCK_ACCESS_NET_CONNECT_TCP) |
			since(ABIUDP, unix.LANDLOCK_ACCESS_NET_BIND_UDP|unix.LANDLOCK_ACCESS_NET_CONNECT_SEND_UDP)
	}
	// Namespaces already keep signals in, and abstract sockets unless the network is the machine's.
	if f.Mounts && (network || !f.Network) {
		attr.Scoped = since(ABIScopes, unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET)
	}
	return attr
}

// newRules returns the rules for l, and the hidden paths that they leave for mounts to cover.
func newRules(f Features, l Layout) (ruleset, []string, error) {
	r, err := newRuleset(handled(f, l.Network))
	if err != nil {
		return r, nil, err
	}
	g := granter{rules: r, hidden: l.Hidden, mounts: f.Mounts}
	// Tools list the folders above their own, and a rule for a folder holds for all in it.
	g.allow(unix.LANDLOCK_ACCESS_FS_READ_DIR, "/")
	g.allow(accessDevice, devices...)
	g.allow(accessConnect, userSockets...)
	if l.Network {
		g.allow(accessConnect, networkSockets...)
	}
	for _, path := range slices.Concat([]string{"/"}, l.Readable) {
		g.grant(path, accessRead)
	}
	for _, path := range slices.Concat(l.Writable, ResolveAll([]string{"/dev/shm"})) {
		g.grant(path, accessWrite)
	}
	// What is allowed above a mount's target holds in the mount too, so what is hidden in its source needs a cover as well.
	for _, m := range l.Mounts {
		if slices.ContainsFunc(g.covered, func(path string) bool { return Within(path, m.Target) }) {
			g.covered = append(g.covered, slices.DeleteFunc(slices.Clone(l.Hidden), func(path string) bool { return !Within(path, m.Source) })...)
		}
	}
	return r, g.covered, g.err
}

// A granter adds rules around what is hidden. Landlock can only allow, so to hide a path is to allow all beside it.
type granter struct {
	rules   ruleset
	hidden  []string
	mounts  bool     // mounts can cover what is hidden
	covered []string // the hidden paths that are left to them
	err     error
}

func (g *granter) allow(access uint64, paths ...string) {
	for _, path := range paths {
		g.err = errors.Join(g.err, g.rules.allow(path, access))
	}
}

// grant allows access to path, except to what is hidden in it.
func (g *granter) grant(path string, access uint64) {
	var inside []string
	for _, hidden := range g.hidden {
		if Within(hidden, path) {
			inside = append(inside, hidden)
		}
	}
	readsAllDevices := path == "/dev" && access == accessRead
	if readsAllDevices || slices.Contains(inside, path) {
		return
	}
	if inside == nil && path != "/" {
		g.allow(access, path)
		return
	}
	// Rules for each entry are slow in a crowded folder, and let nothing be created in a writable one.
	mayCover := g.mounts && path != "/"
	limit := -1
	if mayCover {
		limit = MaxRulesPerFolder
	}
	names, err := readNames(path, limit)
	if mayCover && (err != nil || len(names) == MaxRulesPerFolder || access == accessWrite) {
		g.covered = append(g.covered, inside...)
		g.allow(access, path)
		return
	}
	for _, name := range names {
		g.grant(filepath.Join(path, name), access)
	}
	if err != nil { // a folder such as /home may be passed through but not listed
		for _, next := range stepsTowards(path, inside) {
			g.grant(next, access)
		}
	}
}

func readNames(dir string, limit int) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	return f.Readdirnames(limit)
}

// stepsTowards returns the entries of dir that lead to paths, which are sorted and lie in it.
func stepsTowards(dir string, paths []string) (steps []string) {
	for _, path := range paths {
		for filepath.Dir(path) != dir {
			path = filepath.Dir(path)
		}
		steps = append(steps, path)
	}
	return slices.Compact(steps)
}

// Package sandbox confines commands with what the operating system offers: Landlock and
// namespaces on Linux, Seatbelt on macOS, and nothing elsewhere.
//
// On Linux the running program executes itself again to do so. Package confine takes over in
// those processes before main starts, so a program that imports this one has nothing to set up.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// The values of [Support.Network].
const (
	NetworkPrivate = "private" // each Box has a network of its own, with only a loopback
	NetworkBlocked = "blocked" // connections are refused; Gaps says what that means for the loopback
	NetworkOpen    = "open"    // the network cannot be turned off
)

// Support is what this machine can enforce.
type Support struct {
	// Files is whether writes and reads of credentials are confined. If not, there is no sandbox at all.
	Files bool
	// Mounts is whether a policy may have [Policy.Mounts].
	Mounts bool
	// Network is what a command gets when its policy has no network.
	Network string
	// Hosts is whether [Policy.Hosts] can be reached. If not, a policy that has some gets no network.
	Hosts bool
	// NoLoopback, if set, says in sentences why commands cannot have a loopback of their own, and how to mend that.
	NoLoopback string
	// NoRenames is whether commands cannot rename or link a file into another folder.
	NoRenames bool
	// Mechanism names what does the confining, or says why nothing does.
	Mechanism string
	// Gaps are sentences on what is not enforced here.
	Gaps []string
}

// Probe returns what this machine can enforce. Only the first call has a cost, that of
// starting one process. It is safe for concurrent use.
func Probe() Support { return new(system).support() }

// Policy is what a command may do. It may read whatever is not hidden. Where paths nest, the
// innermost decides. Links are followed, and paths that do not exist when a command starts are ignored.
type Policy struct {
	// Writable are the folders and files that may be read and written, besides the Box's
	// temporary folder and CacheDir. Unix sockets in them may be connected to.
	Writable []string
	// Protected are read-only although inside Writable, unless [Support.Gaps] says otherwise.
	Protected []string
	// Hidden are not readable, and neither are the usual credential files under Home.
	Hidden []string
	// Private are the project's private files and folders, which nothing in Readable reveals.
	// They are hidden inside Writable too, unless [Support.Gaps] says otherwise.
	Private []string
	// Readable are readable although inside Hidden. They cannot reveal a credential file.
	Readable []string
	// Mounts show files and folders at other paths as well, in this order. They need [Support.Mounts].
	Mounts []Mount
	// StandIns are the contents that a command finds in these files, which it cannot change. Without
	// [Support.Mounts], it finds the files as they are. One that is hidden stays so.
	StandIns map[string][]byte
	// Original is the folder that the command works in a copy of. If it is set, it is hidden too.
	Original string
	// Network gives the command the machine's network.
	Network bool
	// Hosts, if set, are all that a command without Network may reach. They need [Support.Hosts].
	Hosts Hosts
	// WhyNoHosts, if set, is the sentence with which a hint says why the user's hosts do not hold.
	WhyNoHosts string
	// NetworkSetting is the setting that a hint names when the network was missed.
	NetworkSetting string
	// WhyReadOnly, if set, is what a hint gives as the reason for a refused write, which no writable folder would mend.
	WhyReadOnly string
	// Home is the user's home folder; "" means this process's.
	Home string
	// CacheDir holds the build caches, and is created when needed.
	// If it is "", they are in the temporary folder.
	CacheDir string
}

// A Mount shows Source at Target, with the access that the policy gives to Source. Both are absolute, and
// have no links in them. Source is taken before any mount is made, and Target must exist after the earlier ones.
type Mount = confine.Mount

// Seen returns the path at which a command under p is shown path, and at which it starts if that is its folder.
func (p Policy) Seen(path string) string {
	if len(p.Mounts) == 0 {
		return path
	}
	resolved := ondisk.Resolve(path)
	for _, m := range p.Mounts {
		if confine.Within(resolved, m.Source) {
			return m.Target + resolved[len(m.Source):]
		}
	}
	return path
}

// Box runs programs that share a temporary folder and, where the system allows it, a private
// network. Each has its own policy, but only the hosts of the latest can be reached. The zero value is ready, and must be closed.
// It is not safe for concurrent use, but the processes that it returns are independent of it.
type Box struct {
	temp, standIns *tempDir
	system         system
	gateway        *gateway // nil unless the latest program had hosts
}

// Start starts prog under p. If p cannot be applied, prog does not run.
func (b *Box) Start(p Policy, prog Program) (*Process, error) {
	if s := Probe(); !s.Files {
		return nil, errors.New("no sandbox: " + s.Mechanism)
	}
	process, err := b.start(p, prog)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	return process, nil
}

func (b *Box) start(p Policy, prog Program) (_ *Process, err error) {
	if b.temp == nil {
		if b.temp, err = newTempDir(); err != nil {
			return nil, err
		}
	}
	if prog.Dir, err = filepath.Abs(prog.Dir); err != nil {
		return nil, err
	}
	if len(p.Mounts) > 0 && !b.system.support().Mounts {
		return nil, errors.New("this system cannot show a folder at another path")
	}
	prog.Dir = p.Seen(prog.Dir)
	if p.Home == "" {
		p.Home, _ = os.UserHomeDir() // with no home, there is nothing in it to hide
	}
	if p.CacheDir == "" {
		p.CacheDir = filepath.Join(b.temp.path, "cache")
	}
	if err := b.openGateway(p); err != nil {
		return nil, err
	}
	credentials, err := b.prepareTools(p, &prog)
	if err != nil {
		return nil, err
	}
	if runtime.GOOS == "linux" && !b.system.support().Mounts {
		// Landlock alone could hide them only by letting nothing be created beside them.
		writable := confine.ResolveAll(p.Writable)
		p.Private = slices.DeleteFunc(confine.ResolveAll(p.Private), func(path string) bool { return confine.Innermost(path, writable) != "" })
	}
	standIns, err := b.writeStandIns(p)
	if err != nil {
		return nil, err
	}
	l := newLayout(p, b.temp.path, credentials)
	for _, m := range standIns {
		if !l.Hides(l.Source(m.Target)) {
			l.Readable = append(l.Readable, m.Source)
			l.Mounts = append(slices.Clip(l.Mounts), m)
		}
	}
	h := hinter{
		Layout:         l,
		dir:            prog.Dir,
		private:        confine.ResolveAll(p.Private),
		original:       confine.Resolve(p.Original),
		networkSetting: p.NetworkSetting,
		whyReadOnly:    p.WhyReadOnly,
		whyNoHosts:     p.WhyNoHosts,
		command:        strings.Join(prog.Args, " "),
		support:        b.system.support(),
		hasHosts:       b.gateway != nil,
		refusal:        b.gateway.watch(),
	}
	process, err := b.system.start(l, prog)
	if err != nil {
		return nil, err
	}
	process.Hint = h.hint
	return process, nil
}

// prepareTools gives prog the environment in which build tools work, and returns the credentials to hide.
func (b *Box) prepareTools(p Policy, prog *Program) (credentials []string, err error) {
	t, err := newToolEnv(p, prog.Env, b.temp.path)
	if err != nil {
		return nil, err
	}
	defer t.close()
	t.command = strings.Join(prog.Args, " ")
	t.gateway = b.gateway
	t.network = p.Network || b.gateway != nil
	credentials = slices.Concat(t.credentials(), t.splitSettings())
	t.redirect()
	if t.err != nil {
		return nil, fmt.Errorf("prepare caches: %w", t.err)
	}
	prog.Env = t.environ()
	return credentials, nil
}

// Close removes the temporary folder. On Linux it first kills all that the Box's programs
// started, which also happens if this process dies. The Box can be used again afterwards.
func (b *Box) Close() error {
	b.closeGateway()
	err := b.system.close()
	for _, dir := range []*tempDir{b.temp, b.standIns} {
		if dir != nil {
			err = errors.Join(err, dir.remove())
		}
	}
	b.temp = nil
	b.standIns = nil
	return err
}

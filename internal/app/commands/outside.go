package commands

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/egress"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/shell/shellword"
)

// pathVariable has the PATH with which a program started.
const pathVariable = "MUSTER_AGENT_PATH"

// IsOutsideAgent reports whether env is that of a program which muster has started as an outside agent.
func IsOutsideAgent(env configs.Env) bool { return env.Get(pathVariable) != "" }

// Outside says where the program of a type with a command is to work.
type Outside struct {
	Type agenttypes.Type
	// Dir holds the project. State is where the program keeps its sessions from one start to the next.
	Dir, State, SpillDir string
	Writes               bool
	// Readable returns more that it must be able to read.
	Readable func() []string
	Notify   func(text string)
}

// CheckOutside says why a type's program cannot run on this machine. writes says whether it may change the project.
func (p Policy) CheckOutside(t agenttypes.Type, writes bool) error {
	_, files, err := p.resolveCommand(t.Command)
	if err != nil {
		return err
	}
	support := sandbox.Probe()
	switch {
	case !p.Confined() && !writes:
		return errors.New("it must not write, and there is no sandbox to stop it; muster doctor says why")
	case p.Confined() && !support.Hosts && !HasNetwork(t):
		return fmt.Errorf("this system cannot confine it to its provider's hosts; `agents.%s.network: true` gives it the whole network. %s", t.Name, support.NoLoopback)
	}
	return p.checkUnalterable(files, p.Config.Workspace.Mode == "inplace" && !p.ReadOnly)
}

// HasNetwork reports whether a type's program gets the whole network. It holds a sign-in, so sandbox.network is not enough.
func HasNetwork(t agenttypes.Type) bool { return t.Network != nil && *t.Network }

// OutsideHosts returns what a type's program may reach without the whole network.
func (p Policy) OutsideHosts(t agenttypes.Type) egress.Policy {
	hosts := p.Hosts()
	hosts.Setting = "agents." + t.Name + ".hosts"
	switch {
	case t.Network == nil || *t.Network:
		hosts.Hosts = slices.Concat(Known(t).Hosts, t.Hosts, hosts.Hosts)
	case len(t.Hosts) > 0:
		hosts.Hosts = t.Hosts
	default:
		hosts.Hosts = Known(t).Hosts
	}
	return hosts
}

// Program is an outside agent that has started. It must be closed.
type Program struct {
	*proc.Piped
	// Dir is the path by which it knows [Outside.Dir].
	Dir  string
	home *home
	// ended says that Close has been called.
	ended *atomic.Bool
}

// StartOutside starts a type's program with a home folder of its own, in the sandbox if there is one.
func (p Policy) StartOutside(o Outside) (*Program, error) {
	c, err := p.outsideCommand(o)
	if err != nil {
		return nil, err
	}
	home, err := p.openHome(o)
	if err != nil {
		return nil, fmt.Errorf("prepare its home folder: %w", err)
	}
	process, err := proc.StartPiped(c)
	if err != nil {
		return nil, errors.Join(err, home.close())
	}
	kill := process.Close
	ended := new(atomic.Bool)
	process.Close = sync.OnceValue(func() error {
		ended.Store(true)
		killErr := kill()
		removeErr := home.removeSignIn() // what it left running may have written since its answer
		if removeErr != nil {
			removeErr = fmt.Errorf("search its files for its sign-in: %w", removeErr)
		}
		return errors.Join(killErr, removeErr, home.close())
	})
	hint := process.Hint
	key := "`agents." + o.Type.Name
	ownKeys := strings.NewReplacer("`sandbox.env`", key+".env`", "`sandbox.hosts`", key+".hosts`")
	process.Hint = func(output string) string { return ownKeys.Replace(hint(output)) }
	return &Program{Piped: process, Dir: c.SeenDir(), home: home, ended: ended}, nil
}

func (o Outside) home() string { return filepath.Join(o.State, programName(o.Type)) }

func (p Policy) outsideCommand(o Outside) (proc.Command, error) {
	t := o.Type
	if err := p.CheckOutside(t, o.Writes); err != nil {
		return proc.Command{}, err
	}
	args, files, err := p.resolveCommand(t.Command)
	if err != nil {
		return proc.Command{}, err
	}
	if err := p.checkUnalterable(files, o.Writes && !p.isSlot(o.Dir)); err != nil {
		return proc.Command{}, err
	}
	c := proc.Command{Line: p.moveHome(o.home()) + "; exec " + CommandLine(args), Dir: o.Dir, SpillDir: o.SpillDir}
	r := rights{
		writes:        o.Writes,
		network:       HasNetwork(t),
		setting:       "agents." + t.Name + ".network",
		readable:      o.Readable,
		isAgent:       true,
		seesUsersTree: p.inUsersTree(files),
	}
	if !o.Writes {
		r.whyReadOnly = "the type " + t.Name + " is read-only here"
	}
	p.confine(r)(&c)
	p.withholdSwitches(&c)
	for _, entry := range p.outsideEnv(t) {
		name, _, _ := strings.Cut(entry, "=")
		c.Env = append(c.Env, entry)
		c.Withheld = slices.DeleteFunc(c.Withheld, func(withheld string) bool { return withheld == name })
	}
	if c.Sandbox != nil {
		p.fitSandbox(c.Sandbox, o, files)
	}
	return c, nil
}

// moveHome returns the commands that give a program its own home folder, with its cache in it.
// The shell does that, since the sandbox must find the user's tools and credentials by the user's variables.
func (p Policy) moveHome(home string) string {
	var line strings.Builder
	if p.Confined() {
		for _, name := range slices.Sorted(maps.Keys(projectCaches)) {
			fmt.Fprintf(&line, `export %[1]s="${%[1]s:-$XDG_CACHE_HOME/%[2]s}"; `, name, projectCaches[name])
		}
	}
	moved := strings.Join(slices.Sorted(maps.Values(movedFolders)), " ")
	fmt.Fprintf(&line, `unset %s GEMINI_CLI_HOME; export HOME=%s USERPROFILE=%[2]s %s="$PATH"`, moved, shellword.Quote(home), pathVariable)
	return line.String()
}

// withholdSwitches takes the known agents' switches out of a program's environment, but for those that sandbox.env passes on.
func (p Policy) withholdSwitches(c *proc.Command) {
	var env []string
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		if agentSwitch().MatchString(name) && !slices.Contains(p.Config.Sandbox.Env, name) {
			c.Withheld = append(c.Withheld, name)
		} else {
			env = append(env, entry)
		}
	}
	c.Env = env
}

// CommandLine returns a program and its arguments as a line for the shell.
func CommandLine(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = shellword.Quote(arg)
	}
	return strings.Join(words, " ")
}

// outsideEnv returns the variables that a type's program gets besides those of any command. A later one outranks an earlier one.
func (p Policy) outsideEnv(t agenttypes.Type) (env []string) {
	for _, entry := range slices.Concat(Known(t).Env, t.Env) {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value := p.Env.Get(entry); value != "" {
			env = append(env, entry+"="+value)
		}
	}
	return env
}

// fitSandbox turns the sandbox of an agent's command into that of a program which consists of files.
func (p Policy) fitSandbox(box *sandbox.Policy, o Outside, files []string) {
	box.Hosts = p.OutsideHosts(o.Type)
	box.Writable = append(box.Writable, o.home())
	for _, known := range KnownAgents() {
		for _, folder := range known.State {
			box.Hidden = append(box.Hidden, p.usersPath(folder))
		}
	}
	for _, name := range p.signInOf(o.Type) {
		if filepath.IsAbs(name) { // it has no place in the home folder
			box.Readable = append(box.Readable, name)
		}
	}
	for _, file := range files { // some programs are installed among their settings
		box.Readable = append(box.Readable, ondisk.Resolve(file))
	}
}

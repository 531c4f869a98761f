package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// The test binary doubles as a client and a server for the commands to run.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "dial" && os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	err := peer(os.Args[1], os.Args[2], os.Args[3])
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func peer(role, network, address string) error {
	if role == "dial" {
		_, err := net.Dial(network, address)
		return err
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	fmt.Println("up")
	for {
		if _, err := listener.Accept(); err != nil {
			return err
		}
	}
}

// A fixture is a home folder with muster's state in it, and a slot in that.
type fixture struct {
	*testing.T
	features
	box              *Box
	policy           Policy
	env              []string
	root, home, slot string
}

// eachKernel runs test with all that the kernel has, and as on kernels that allow fewer namespaces.
func eachKernel(t *testing.T, test func(*fixture)) {
	have := detected(t)
	for name, f := range map[string]features{"all": have, "no mounts": {have.ABI, have.Network, false}, "Landlock only": {ABI: have.ABI}} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, f)) })
	}
}

func detected(t *testing.T) features {
	have, err := detect()
	if err != nil {
		t.Skip(err)
	}
	return have
}

func newFixture(t *testing.T, with features) *fixture {
	f := &fixture{T: t, features: with, root: confine.Resolve(t.TempDir())}
	f.home = filepath.Join(f.root, "home")
	f.slot = filepath.Join(f.home, "state/slot")
	f.write("home/state/slot/file", "mine")
	f.box = f.newBox()
	f.policy = Policy{
		Writable: []string{f.slot}, Hidden: []string{filepath.Join(f.home, "state")},
		Home: f.home, CacheDir: filepath.Join(f.home, "state/cache"), NetworkSetting: "verify.network",
	}
	self, err := os.Executable()
	must(t, err)
	f.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "ROOT=" + f.root, "PEER=" + self, "GORACE=atexit_sleep_ms=0"}
	return f
}

func (f *fixture) newBox() *Box {
	b := &Box{system: system{features: f.features}}
	f.Cleanup(func() { must(f.T, b.Close()) })
	return b
}

func (f *fixture) write(name, text string) {
	f.Helper()
	path := filepath.Join(f.root, name)
	must(f.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must(f.T, os.WriteFile(path, []byte(text), 0o644))
}

// outside runs line unconfined, as the user would.
func (f *fixture) outside(line string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir, cmd.Env = f.slot, f.env
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v\n%s", line, err, out)
	}
}

func (f *fixture) run(line string) (code int, output, hint string) {
	f.Helper()
	out, err := os.CreateTemp(f.root, "output")
	must(f.T, err)
	defer closeAll(out)
	p, err := f.box.Start(f.policy, Program{Args: []string{"/bin/sh", "-ec", line}, Dir: f.slot, Env: f.env, Output: out})
	must(f.T, err)
	code = p.Wait()
	output = readFile(out.Name())
	return code, output, p.Hint(code, output, []string{"NPM_TOKEN"})
}

func (f *fixture) passes(line string) string {
	f.Helper()
	code, output, _ := f.run(line)
	if code != 0 {
		f.Errorf("%s: exit code %d\n%s", line, code, output)
	}
	return strings.TrimSpace(output)
}

// fails checks that line fails with a hint that holds want, or with none if want is "".
func (f *fixture) fails(line, want string) {
	f.Helper()
	if code, output, hint := f.run(line); code == 0 || !strings.Contains(hint, want) || want == "" && hint != "" {
		f.Errorf("%s: exit code %d, hint %q, want %q\n%s", line, code, hint, want, output)
	}
}

func (f *fixture) listen(network, address string) string {
	listener, err := net.Listen(network, address)
	must(f.T, err)
	f.Cleanup(func() { must(f.T, listener.Close()) })
	return listener.Addr().String()
}

func (f *fixture) need(programs ...string) {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			f.Skip(err)
		}
	}
}

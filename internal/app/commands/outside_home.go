package commands

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text/secret"
)

// syncInterval bounds how long a renewed token is in one place only. A provider may accept no earlier one.
const syncInterval = 500 * time.Millisecond

// toolFolders are what build tools and git look for in the home folder. A program's home has links to the user's, which the sandbox guards.
var toolFolders = strings.Fields(`
	.gitconfig .npmrc .yarnrc .yarnrc.yml .pip .tool-versions .asdf .cargo .rustup .pyenv .rbenv .nvm .volta .sdkman .m2 .gradle go
	.config/git .config/go .config/pip .config/uv .config/mise .local/bin .local/lib .local/share/mise .local/share/uv .local/share/pnpm`)

// signInWrites is held while a user's sign-in is compared and replaced, since parallel programs share it.
var signInWrites sync.Mutex

// A home is the home folder of an outside program, with a copy of its sign-in. The program can plant links
// there, so muster reaches it only through a root. Nothing but renewed tokens goes back to the user's folder.
type home struct {
	Outside
	policy Policy
	root   *os.Root
	// secrets are all that the sign-in has held. signInWrites guards them.
	secrets []string
	copies  []*signInCopy
	stop    chan struct{}
	keeper  sync.WaitGroup
}

// A signInCopy is one file of a sign-in.
type signInCopy struct {
	// name is its slash path in the home, and original the user's file.
	name, original string
	// ours and theirs are what the copy and the original held when they were last compared.
	ours, theirs []byte
}

// openHome prepares a program's home, and keeps its sign-in in step with the user's until it is closed.
func (p Policy) openHome(o Outside) (*home, error) {
	isNew := !ondisk.Exists(o.home())
	if err := os.MkdirAll(o.home(), 0o700); err != nil {
		return nil, err
	}
	if err := markStart(o.State); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(o.home())
	if err != nil {
		return nil, err
	}
	h := &home{Outside: o, policy: p, root: root, stop: make(chan struct{})}
	h.learn(p.signInSecrets(o.Type))
	for name, original := range p.signInFiles(o.Type) {
		if !filepath.IsAbs(name) {
			h.copies = append(h.copies, &signInCopy{name: name, original: original})
		}
	}
	if err := h.sync(); err != nil {
		return nil, errors.Join(err, h.close())
	}
	if isNew {
		h.linkTools()
	}
	if err := h.writeSettings(Known(o.Type)); err != nil {
		return nil, errors.Join(err, h.close())
	}
	h.keeper.Go(h.keepInStep)
	return h, nil
}

// linkTools does what it can: without a link, a tool only lacks the user's settings.
func (h *home) linkTools() {
	for _, name := range toolFolders {
		target := h.policy.usersPath(name)
		if ondisk.Exists(target) && h.root.MkdirAll(path.Dir(name), 0o700) == nil {
			_ = h.root.Symlink(target, name)
		}
	}
}

// writeSettings writes a program's settings, unless its sign-in has brought the user's own.
func (h *home) writeSettings(known KnownAgent) error {
	// Some programs run commands in a login shell, where the system's profile resets the PATH.
	const profile = `export PATH="${` + pathVariable + `:-$PATH}"` + "\n"
	files := map[string]string{".profile": profile, ".zprofile": profile}
	maps.Copy(files, known.Settings)
	for _, c := range h.copies {
		delete(files, c.name)
	}
	var err error
	for name, content := range files {
		if strings.Contains(content, programsMark) {
			content = strings.ReplaceAll(content, programsMark, h.policy.listPrograms())
		}
		err = errors.Join(err, h.write(name, []byte(content)))
	}
	return err
}

func (h *home) keepInStep() {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = h.sync() // close tries once more, and reports a failure
		case <-h.stop:
			return
		}
	}
}

// close takes the sign-in out of the home. The program must have ended.
func (h *home) close() error {
	close(h.stop)
	h.keeper.Wait()
	err := h.sync()
	if err == nil { // otherwise the copy may have the only token that works
		for _, c := range h.copies {
			_ = h.root.Remove(c.name) // the program may have done so
		}
		for _, name := range Known(h.Type).SignIn {
			_ = h.root.Remove(name) // some programs save a key from a variable there
		}
	}
	return errors.Join(err, h.root.Close())
}

func (h *home) learn(secrets []string) {
	h.secrets = secret.Usable(append(h.secrets, secrets...))
	h.policy.learn(secrets)
}

func (h *home) sync() (err error) {
	signInWrites.Lock()
	defer signInWrites.Unlock()
	for _, c := range h.copies {
		err = errors.Join(err, h.syncCopy(c))
	}
	return err
}

// syncCopy gives the program what the user's file has newly got, or else gives that file the tokens that the program has renewed.
func (h *home) syncCopy(c *signInCopy) error {
	theirs, err := os.ReadFile(c.original)
	if errors.Is(err, fs.ErrNotExist) { // the user has signed out
		return nil
	}
	if err != nil {
		return err
	}
	if !bytes.Equal(theirs, c.theirs) {
		h.learn(secretsOfSignIn(c.name, theirs))
		if err := h.write(c.name, theirs); err != nil {
			return err
		}
		c.ours = theirs
		c.theirs = theirs
		return nil
	}
	ours := h.read(c.name)
	if len(ours) == 0 || bytes.Equal(ours, c.ours) {
		return nil
	}
	h.learn(secretsOfSignIn(c.name, ours))
	renewed, isJSON := withRenewedTokens(theirs, ours)
	if !isJSON {
		h.Notify("the program changed its copy of " + c.original + ", which muster cannot carry back since it is not JSON; you may have to sign in again")
	}
	if !bytes.Equal(renewed, theirs) {
		if err := wholefile.WriteBytes(ondisk.Resolve(c.original), renewed); err != nil {
			return err
		}
	}
	c.ours = ours
	c.theirs = renewed
	return nil
}

// read returns the start of a file in the home, or nil.
func (h *home) read(name string) []byte {
	return readRegular(h.root, name, maxSignInBytes)
}

// readRegular returns at most limit bytes of a file that a program may have replaced by anything, or nil.
func readRegular(root *os.Root, name string, limit int64) []byte {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, limit)) // a part is of no use, and does no harm
	return content
}

func (h *home) write(name string, content []byte) error {
	return replaceIn(h.root, name, content, 0o600)
}

// replaceIn writes a file in one step, and follows no link out of root.
func replaceIn(root *os.Root, name string, content []byte, perm fs.FileMode) error {
	temp := name + "." + rand.Text()
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	if err := root.WriteFile(temp, content, perm); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

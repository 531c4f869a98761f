package commands

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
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

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text"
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
	// loan is what was last recorded of the copies.
	loan loan
	// lock is held until it is closed.
	lock   *flock.Flock
	stop   chan struct{}
	keeper sync.WaitGroup
}

// A signInCopy is one file of a sign-in.
type signInCopy struct {
	// name is its slash path in the home, and original the user's file.
	name, original string
	// ours and theirs are what the copy and the original held when they were last compared.
	ours, theirs []byte
	// isKept says that the original holds only what muster has written since it last kept that file.
	isKept bool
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
	h := &home{Outside: o, policy: p, lock: homeLock(o.home()), stop: make(chan struct{})}
	if err := h.takeOver(); err != nil {
		return nil, errors.Join(err, h.lock.Close())
	}
	h.learn(p.signInSecrets(o.Type))
	files, leftOut := p.signInFiles(o.Type)
	if len(leftOut) > 0 {
		const format = "sign_in copies at most %d files of up to %d MB each, so the program lacks %s; name only the files that it needs"
		o.Notify(fmt.Sprintf(format, maxSignInFiles, maxSignInBytes>>20, text.List(leftOut)))
	}
	for name, original := range files {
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
		_ = os.Remove(h.policy.loanFile(h.home())) // there is none without a sign-in
	}
	return errors.Join(err, h.root.Close(), h.lock.Close())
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
	return errors.Join(err, h.recordLoan())
}

// syncCopy gives the user's file the tokens that the program has renewed, and the program what that file has newly got.
func (h *home) syncCopy(c *signInCopy) error {
	theirs, err := os.ReadFile(c.original)
	if errors.Is(err, fs.ErrNotExist) { // the user has signed out
		return nil
	}
	if err != nil {
		return err
	}
	theyChanged := !bytes.Equal(theirs, c.theirs)
	if theyChanged {
		c.isKept = false
		h.learn(secretsOfSignIn(c.name, theirs))
	}
	ours := h.read(c.name)
	if c.theirs != nil && len(ours) > 0 && !bytes.Equal(ours, c.ours) {
		theirs, err = h.carryBack(c, theirs, ours)
		if err != nil {
			return err
		}
		c.ours = ours
	}
	if theyChanged {
		if err := h.write(c.name, theirs); err != nil {
			return err
		}
		c.ours = theirs
	}
	c.theirs = theirs
	return nil
}

// carryBack puts the renewed tokens of ours into the user's file, which holds theirs, and returns what it then holds.
func (h *home) carryBack(c *signInCopy, theirs, ours []byte) ([]byte, error) {
	h.learn(secretsOfSignIn(c.name, ours))
	renewed, isJSON := withRenewedTokens(c.theirs, theirs, ours)
	if !isJSON {
		h.Notify("the program changed its copy of " + c.original + ", which muster cannot carry back since it is not JSON; you may have to sign in again")
	}
	if bytes.Equal(renewed, theirs) {
		return theirs, nil
	}
	var earlier string
	var err error
	if !c.isKept { // only the provider can tell a renewed token from a spoilt one
		earlier, err = h.keep(c.original, theirs)
		if err != nil {
			return nil, err
		}
	}
	if err := wholefile.WriteBytes(ondisk.Resolve(c.original), renewed); err != nil {
		return theirs, h.keepRenewed(c.original, renewed, err)
	}
	if !c.isKept {
		c.isKept = true
		h.Notify("the program renewed the sign-in in " + c.original + "; if that has signed you out, the earlier file is " + earlier)
	}
	return renewed, nil
}

// keepRenewed saves what a user's file could not take, as when it is read-only or a mount, and tells the user.
func (h *home) keepRenewed(file string, renewed []byte, cause error) error {
	kept := filepath.Join(h.State, "renewed-"+digest([]byte(file))[:8]+"-"+filepath.Base(file))
	if err := wholefile.WriteBytes(kept, renewed); err != nil {
		return errors.Join(cause, err)
	}
	h.Notify(fmt.Sprintf("the program renewed its sign-in, but %s cannot be replaced (%v); to stay signed in, copy %s over it", file, cause, kept))
	return nil
}

// keep saves the content of a user's file that is about to be replaced, where no program can reach it, and returns its path.
func (h *home) keep(file string, content []byte) (string, error) {
	kept := filepath.Join(h.State, fmt.Sprintf("replaced-%.8s-%s", digest(content), filepath.Base(file)))
	return kept, wholefile.WriteBytes(kept, content)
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
	defer func() { _ = file.Close() }()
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

package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// maxSignInBytes and maxSignInFiles tell a sign-in from the transcripts and downloads that may lie in its folder.
	maxSignInBytes = 1 << 20
	maxSignInFiles = 100
	// maxSearchedBytes is the largest file that is searched for a sign-in.
	maxSearchedBytes = 16 << 20
)

var (
	// tokenField matches the names of the fields that hold the tokens of OAuth, and timeField those that say how long they last.
	tokenField = text.Regexp(`(?i)^((access|refresh|id)_?token|access|refresh|token)$`)
	timeField  = text.Regexp(`(?i)^(expires(_?(at|in))?|expiry(_?date)?|last_?refresh)$`)
	// tokenValue leaves out what a program could take for a command or a file to read.
	tokenValue = text.Regexp(`^\w[\w.~+/=:|-]*$`)
)

// signInFiles returns the user's files of a type's sign-in, by their names as [Policy.signInOf] gives them.
// leftOut describes what is past the limits, and is not shown in its place.
func (p Policy) signInFiles(t agenttypes.Type) (files map[string]string, leftOut []string) {
	files = map[string]string{}
	for _, name := range p.signInOf(t) {
		top := ondisk.Resolve(p.usersPath(name))
		var past []string
		_ = filepath.WalkDir(top, func(file string, _ fs.DirEntry, _ error) error { // the program says if it misses one
			info, err := os.Stat(file)
			switch {
			case err != nil || !info.Mode().IsRegular():
			case len(files) >= maxSignInFiles:
				past = append(past, file+" and any later file of "+top)
				return fs.SkipAll
			case info.Size() > maxSignInBytes:
				past = append(past, file)
			default:
				files[path.Join(name, filepath.ToSlash(file[len(top):]))] = file
			}
			return nil
		})
		if !filepath.IsAbs(name) {
			leftOut = append(leftOut, past...)
		}
	}
	return files, leftOut
}

// signInSecrets returns the secrets in the variables and the files of a type's sign-in.
func (p Policy) signInSecrets(t agenttypes.Type) []string {
	isMusters := func(entry string) bool { return slices.Contains(Known(t).Env, entry) }
	secrets := sandbox.Secrets(slices.DeleteFunc(p.outsideEnv(t), isMusters))
	files, _ := p.signInFiles(t)
	for name, file := range files {
		secrets = append(secrets, secretsOfSignIn(name, []byte(readText(file)))...)
	}
	return secret.Usable(secrets)
}

func secretsOfSignIn(name string, content []byte) []string {
	if !gjson.ValidBytes(content) {
		return secret.InFile(name, string(content), true)
	}
	secrets := secret.InFile(name, string(content), false)
	eachField(gjson.ParseBytes(content), "", func(_, field string, value gjson.Result) {
		if tokenField().MatchString(field) || field == "key" {
			secrets = append(secrets, secret.InVariable("TOKEN", value.Str)...)
		}
	})
	return secrets
}

// eachField calls visit with the path, the name and the value of each field that is not an object.
func eachField(object gjson.Result, prefix string, visit func(path, name string, value gjson.Result)) {
	object.ForEach(func(name, value gjson.Result) bool {
		path := prefix + gjson.Escape(name.Str)
		if value.IsObject() {
			eachField(value, path+".", visit)
		} else {
			visit(path, name.Str, value)
		}
		return true
	})
}

// withRenewedTokens returns original with the values that changed has for its tokens and their times.
// It takes nothing else, since another field may be a setting that would later run outside the sandbox.
// A field stays as it is if original has changed it since base, as by a new sign-in.
func withRenewedTokens(base, original, changed []byte) (renewed []byte, isJSON bool) {
	object := gjson.ParseBytes(original)
	if !gjson.ValidBytes(original) || !object.IsObject() {
		return original, false
	}
	renewed = original
	if !gjson.ValidBytes(changed) { // it is being written
		return renewed, true
	}
	eachField(object, "", func(path, name string, old gjson.Result) {
		value := gjson.GetBytes(changed, path)
		isPlain := value.Type == gjson.Number || value.Type == gjson.String && tokenValue().MatchString(value.Str)
		isUntouched := gjson.GetBytes(base, path).Raw == old.Raw
		if isPlain && isUntouched && value.Type == old.Type && (tokenField().MatchString(name) || timeField().MatchString(name)) {
			if next, err := sjson.SetRawBytes(renewed, path, []byte(value.Raw)); err == nil {
				renewed = next
			}
		}
	})
	return renewed, true
}

// startMark is a file in [Outside.State] that is as old as the first start. The program cannot reach it.
const startMark = ".started"

func markStart(state string) error {
	mark := filepath.Join(state, startMark)
	if ondisk.Exists(mark) {
		return nil
	}
	return os.WriteFile(mark, nil, 0o600)
}

// RemoveSignIn takes the program's sign-in out of the files that have changed since it first started, so that it is never committed.
// Close does so too.
func (p *Program) RemoveSignIn() error {
	if p.ended.Load() {
		return nil
	}
	return p.home.removeSignIn()
}

func (h *home) removeSignIn() error {
	_ = h.sync() // Close reports a failure
	signInWrites.Lock()
	secrets := slices.Clone(h.secrets)
	signInWrites.Unlock()
	if len(secrets) == 0 || !h.Writes {
		return nil
	}
	started, err := os.Stat(filepath.Join(h.State, startMark))
	if err != nil {
		return err
	}
	top, inSlot := h.policy.project().Checkout(h.Dir)
	root, err := os.OpenRoot(cmp.Or(top, h.Dir))
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := h.policy.Walker().Files(context.Background(), root, ".")
	for _, name := range files {
		info, statErr := root.Lstat(name)
		isNew := statErr == nil && info.Mode().IsRegular() && !info.ModTime().Before(started.ModTime())
		if !isNew || info.Size() > maxSearchedBytes || !inSlot && h.policy.HidesInPlace(name, false) {
			continue
		}
		content := string(readRegular(root, name, maxSearchedBytes))
		found := slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return !strings.Contains(content, s) })
		if len(found) > 0 && inSlot { // a placeholder that the user's own file has is no secret
			found = secret.NotIn(found, slices.Values([]string{readText(filepath.Join(walk.Top(h.policy.Dir), name))}))
		}
		if len(found) == 0 {
			continue
		}
		notice := fmt.Sprintf("%s held the sign-in of %s, which muster has taken out", text.OneLine(name), programName(h.Type))
		if !inSlot { // the user may have put it there
			kept, keepErr := h.keep(name, []byte(content))
			if keepErr != nil {
				return keepErr
			}
			notice += "; the whole file is " + kept
		}
		h.Notify(notice)
		err = errors.Join(err, replaceIn(root, name, []byte(secret.Redactor(found)(content)), info.Mode().Perm()))
	}
	return err
}

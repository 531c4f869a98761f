package gitstore

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Text that may quote an encrypted file is encrypted too. Its key comes from what the filters give back,
// so that exactly those who can read the files can read the text, and no key has to be shared.

// filterLock lets a machine that has a filter work out the filter's secret, and know that it has the right one.
// The secret is a digest of the first commit's files that have the filter, and of a random text.
type filterLock struct {
	// Probe is the random text as the filter stores it. It keeps a short file from being guessed. A filter that cannot give it back has none.
	Probe []byte `json:"probe,omitempty"`
	// Check is a digest of the secret. LFS has neither.
	Check string `json:"check,omitempty"`
}

func secretOf(probe string, files []delta) string {
	parts := []string{probe}
	for _, d := range files {
		parts = append(parts, d.to.id)
	}
	slices.Sort(parts)
	return text.Digest(parts...)
}

// newLock returns the lock and the secret of a filter, given its files with their real content.
func (c *Converter) newLock(ctx context.Context, name string, files []delta) (filterLock, string) {
	if name == lfsFilter {
		return filterLock{}, ""
	}
	var lock filterLock
	random := rand.Text() + strings.ToLower(rand.Text()) + "\n"
	lock.Probe = c.passText(ctx, c.clean, name, []byte(random))
	if string(c.passText(ctx, c.smudge, name, lock.Probe)) != random {
		lock.Probe = nil
		random = ""
	}
	secret := secretOf(random, files)
	lock.Check = text.Digest("check", secret)
	return lock, secret
}

// unlock returns the secret of a filter, and whether this machine has found the right one.
func (c *Converter) unlock(ctx context.Context, name string, files []delta) (secret string, ok bool) {
	if name == lfsFilter {
		return "", true
	}
	lock := c.filters.Locks[name]
	secret = secretOf(string(c.passText(ctx, c.smudge, name, lock.Probe)), files)
	return secret, text.Digest("check", secret) == lock.Check
}

// passText returns a text as clean or smudge converts it, or nil if that fails.
func (c *Converter) passText(ctx context.Context, convert func(context.Context, string, []delta) ([]delta, error), name string, text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	id, err := c.store.put("blob", text)
	if err != nil {
		return nil
	}
	files, err := convert(ctx, name, []delta{{path: "muster-probe", to: version{mode: modeRegular, id: id}}})
	if err != nil {
		return nil
	}
	converted, _ := c.store.content(ctx, files[0].to) // it is nil after an error
	return converted
}

// makeCipher does nothing if a secret is missing, or if no filter needs one.
func (c *Converter) makeCipher(secrets map[string]string) error {
	all := strings.Join(slices.Sorted(maps.Values(secrets)), "")
	if len(secrets) < len(c.filters.Locks) || all == "" {
		return nil
	}
	key := sha256.Sum256([]byte("key" + all))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return err
	}
	c.cipher, err = cipher.NewGCMWithRandomNonce(block)
	return err
}

// A sealed text is in base64 between these.
const (
	sealStart = "(encrypted by muster: "
	sealEnd   = ")"
)

// Seals reports whether [Converter.Seal] encrypts.
func (c *Converter) Seals() bool { return c != nil && c.cipher != nil }

// Seal encrypts a text for those who can read the filtered files. If this machine cannot, it returns the text as it is.
func (c *Converter) Seal(text string) string {
	if !c.Seals() {
		return text
	}
	return sealStart + base64.StdEncoding.EncodeToString(c.cipher.Seal(nil, nil, []byte(text), nil)) + sealEnd
}

// Unseal decrypts the sealed part of a text, if it has one. It reports false, and returns the text as it is, if it cannot.
func (c *Converter) Unseal(text string) (string, bool) {
	before, rest, sealed := strings.Cut(text, sealStart)
	if !sealed || !c.Seals() {
		return text, !sealed
	}
	encoded, after, _ := strings.Cut(rest, sealEnd)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return text, false
	}
	plain, err := c.cipher.Open(nil, nil, data, nil)
	if err != nil {
		return text, false
	}
	return before + string(plain) + after, true
}

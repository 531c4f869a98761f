package secret

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// seal is the mark with a tag that tells one secret from the others. The tag is short, so that it cannot confirm a guess of a strong secret.
func seal(secret string) string {
	return fmt.Sprintf("%s#%.3x", Mark, sha256.Sum256([]byte(secret)))
}

// Sealer is [Redactor] for text that is stored, and needed again as it was. [Unseal] reverses it.
func Sealer(secrets []string) func(string) string {
	var pairs []string
	for _, secret := range Usable(secrets) {
		pairs = append(pairs, secret, seal(secret))
	}
	return strings.NewReplacer(pairs...).Replace
}

// Unseal puts secrets back into sealed text. It reports false if the text held one that is not among them.
func Unseal(s string, secrets []string) (string, bool) {
	const start = Mark + "#"
	if !strings.Contains(s, start) {
		return s, true
	}
	for _, secret := range secrets {
		s = strings.ReplaceAll(s, seal(secret), secret)
	}
	return s, !strings.Contains(s, start)
}

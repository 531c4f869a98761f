package adapter

import (
	"crypto/sha512"
	"strconv"
	"strings"
)

const (
	idAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// The longest call IDs that OpenAI takes in each protocol.
	maxChatID, maxResponsesID = 40, 64
)

// idTable gives the calls of one conversation IDs that the server accepts. An ID's
// replacement depends only on the IDs before it, so a history's prefix never changes.
type idTable struct {
	// exact, if positive, is the number of letters and digits that an ID must be. Otherwise longest bounds it.
	exact, longest int
	sent           map[string]string
	taken          map[string]bool
}

// fits reports whether any server with these limits accepts id.
func (t *idTable) fits(id string) bool {
	if t.exact > 0 {
		return len(id) == t.exact && strings.Trim(id, idAlphabet) == ""
	}
	return id != "" && len(id) <= t.longest && strings.Trim(id, idAlphabet+"_-") == ""
}

// wire returns what to send for id. native says that the server made it, and may need it back as it is.
func (t *idTable) wire(id string, native bool) string {
	const tries = 1000 // only a length of one or two can run out of IDs
	if sent, ok := t.sent[id]; ok {
		return sent
	}
	if t.sent == nil {
		t.sent = map[string]string{}
		t.taken = map[string]bool{}
	}
	sent := id
	accepted := t.fits(id) || (native && id != "" && t.exact <= 0)
	if !accepted || t.taken[id] {
		for try := range tries {
			sent = t.hash(strconv.Itoa(try) + ":" + id)
			if !t.taken[sent] {
				break
			}
		}
	}
	t.sent[id] = sent
	t.taken[sent] = true
	return sent
}

// hash is used rather than a truncation, because IDs often differ only at the end.
func (t *idTable) hash(id string) string {
	prefix := "call_"
	n := 24 // as in OpenAI's own IDs
	if t.exact > 0 {
		prefix = ""
		n = min(t.exact, sha512.Size)
	}
	sum := sha512.Sum512([]byte(id))
	for i, b := range sum[:n] {
		sum[i] = idAlphabet[int(b)%len(idAlphabet)]
	}
	return prefix + string(sum[:n])
}

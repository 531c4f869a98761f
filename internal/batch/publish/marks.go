package publish

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file has the marks by which muster knows its own commits, and its own words in a pull request.

// The trailers of a commit.
const (
	// itemTrailer has an item's name, the digest of its change, the way in which the batch was split, and the base that the branch was built on.
	itemTrailer = "Muster-Item: "
	// sealTrailer has a digest of the commit's tree and message, so an amended commit no longer fits it.
	sealTrailer = "Muster-Seal: "
)

// digest returns n characters that stand for parts.
func digest(n int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	// Two dashes may end an HTML comment, and a letter in their place costs little.
	return strings.NewReplacer("-", "a", "_", "b").Replace(base64.RawURLEncoding.EncodeToString(sum[:]))[:n]
}

// digestLength makes it unlikely that any two of a million digests are alike.
const digestLength = 12

// onTop is the base in the label of a commit that was added to a branch on which a person had worked.
const onTop = "on-top"

// split is the word for --split in a label.
func (p *pass) split() string { return cmp.Or(p.Split, "whole") }

// draft returns a commit of muster's. w is its item, or nil for a merge.
func (p *pass) draft(tree, message string, w *work, base string) gitstore.Draft {
	message = strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(message, "?"), "\x00", "")) + "\n\n"
	if w != nil {
		// Escaped, a name is one word that gives no order to a forge.
		name := strings.ReplaceAll(url.QueryEscape(w.item), "%2F", "/")
		message += fmt.Sprintf("%s%s %s %s %.12s\n", itemTrailer, name, w.digest, p.split(), base)
	}
	return gitstore.Draft{Tree: tree, Message: message + sealTrailer + digest(digestLength, tree, message) + "\n"}
}

// isSealed reports whether a commit is as muster made it.
func isSealed(c gitstore.Logged) bool {
	at := strings.LastIndex(c.Message, sealTrailer)
	return at >= 0 && strings.TrimSpace(c.Message[at+len(sealTrailer):]) == digest(digestLength, c.Tree, c.Message[:at])
}

// withoutOldBase takes from a log the commits that muster has built on, and that the base has lost since, as after an amend.
func withoutOldBase(log []gitstore.Logged) []gitstore.Logged {
	for i, commit := range log {
		labels, _ := readLabels(commit.Message)
		if len(labels) == 1 && len(commit.Parents) == 1 && strings.HasPrefix(commit.Parents[0], labels[0].base) {
			return log[i:]
		}
	}
	return log
}

// A label is what an item's trailer says.
type label struct{ item, digest, split, base string }

// readLabels returns a message's labels, of which a squashed commit has several, and the message without muster's trailers.
func readLabels(message string) (labels []label, rest string) {
	var others strings.Builder
	for line := range strings.Lines(message) {
		value, isLabel := strings.CutPrefix(line, itemTrailer)
		if !isLabel && !strings.HasPrefix(line, sealTrailer) {
			others.WriteString(line)
		}
		words := strings.Fields(value)
		if !isLabel || len(words) != 4 {
			continue
		}
		item, err := url.QueryUnescape(words[0])
		if err == nil {
			labels = append(labels, label{item: item, digest: words[1], split: words[2], base: words[3]})
		}
	}
	return labels, others.String()
}

// A stamp opens muster's section of a pull request's body. It outlives the branch.
type stamp struct {
	// title is a digest of the title that muster last gave, and content one of what the section is about.
	title, content string
	// items has the start of the digest of each item's change, by [itemKey].
	items map[string]string
}

const (
	// withdrawn is the content of a stamp whose pull request muster itself closes.
	withdrawn = "withdrawn"
	// keyLength and changeLength are those of an item's entry in a stamp. maxStamped entries leave most of a body free.
	keyLength    = 8
	changeLength = 4
	maxStamped   = 2000
	// absent takes the place of the change for an item that belongs to the pull request, and is left out for now.
	absent     = "____"
	sectionEnd = "<!-- muster:end -->"
)

// sectionPattern wants its marks at the start of a line, where no quoted text can stand.
var sectionPattern = text.Regexp(`(?ms)^<!-- muster:begin title=(\w*) content=(\w*) items=(\w*) -->.*?^` + sectionEnd)

func itemKey(item string) string { return digest(keyLength, item) }

func changeKey(w *work) string { return digest(changeLength, w.digest) }

func (s stamp) String() string {
	var entries []string
	for item, change := range s.items {
		entries = append(entries, item+change)
	}
	slices.Sort(entries)
	items := strings.Join(entries[:min(len(entries), maxStamped)], "")
	return fmt.Sprintf("<!-- muster:begin title=%s content=%s items=%s -->", s.title, s.content, items)
}

// readBody returns the stamp of a body, and what people have written before and after muster's section.
// A body without a section has the zero stamp, and is all before.
func readBody(body string) (s stamp, before, after string) {
	at := sectionPattern().FindStringSubmatchIndex(body)
	if at == nil {
		if strings.TrimSpace(body) == "" {
			return s, "", ""
		}
		return s, body + "\n\n", ""
	}
	s = stamp{title: body[at[2]:at[3]], content: body[at[4]:at[5]], items: map[string]string{}}
	const entryLength = keyLength + changeLength
	for entries := body[at[6]:at[7]]; len(entries) >= entryLength; entries = entries[entryLength:] {
		s.items[entries[:keyLength]] = entries[keyLength:entryLength]
	}
	return s, body[:at[0]], body[at[1]:]
}

package scripted

import (
	"errors"
	"strings"
)

// thought is one of Claude's thinking blocks. A redacted one has only a signature.
type thought struct {
	text, signature string
	redacted        bool
}

var errUnbound = errors.New("invalid `signature` in `thinking` block: the block is bound to a different conversation, or the messages before it have changed")

// thoughts returns the signed thinking of a reply to r.
func thoughts(r *Request, reply Reply) []thought {
	var all []thought
	if reply.Reasoning != "" {
		all = append(all, thought{text: reply.Reasoning})
	}
	if reply.Hidden {
		all = append(all, thought{redacted: true})
		if r.Protocol == Anthropic {
			all = append(all, thought{})
		}
	}
	for i, t := range all {
		all[i].signature = sign(r.Model, t.text, t.redacted, i, len(all)) + "." + r.prompt.whole().digest
	}
	return all
}

// checkThoughts demands that one message's thinking is whole, unchanged, in order
// and the model's own. It returns errUnbound if the only fault is what came before.
func checkThoughts(all []thought, model string, before prefix) error {
	var err error
	for i, t := range all {
		content, history, _ := strings.Cut(t.signature, ".")
		if content != sign(model, t.text, t.redacted, i, len(all)) {
			return errors.New("invalid `signature` in `thinking` block: `thinking` or `redacted_thinking` blocks cannot be modified")
		}
		if history != before.digest {
			err = errUnbound
		}
	}
	return err
}

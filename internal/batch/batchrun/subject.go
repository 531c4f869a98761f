package batchrun

import (
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

// maxTitle keeps a title to about two lines of a terminal.
const maxTitle = 200

var (
	// wrapped matches a line break inside a sentence.
	wrapped = text.Regexp(`([\pL\pN,}` + "`" + `])[ \t]*\r?\n[ \t]*([\p{Ll}{` + "`" + `])`)
	// sentenceEnd matches one before a capital. The two characters before it rule out "e.g." and "i.e.".
	sentenceEnd = text.Regexp(`([^.][^.])[.?!] +\p{Lu}`)
)

// title says in a line what is done to an item. It is the prompt's first sentence, and is never a part of one.
func title(s batch.Spec, item batch.Item) string {
	sentence, _, _ := strings.Cut(wrapped().ReplaceAllString(strings.TrimSpace(s.Prompt), "$1 $2"), "\n")
	if end := sentenceEnd().FindStringSubmatchIndex(sentence); end != nil {
		sentence = sentence[:end[3]]
	}
	sentence = strings.TrimLeft(sentence, "# ")
	filled := item.Expand(sentence)
	if filled == sentence { // or every commit would have the same subject
		filled = item.Name + ": " + sentence
	}
	if len(filled) > maxTitle {
		filled = text.Clip("Update "+item.Name, maxTitle)
	}
	return text.OneLine(filled)
}

// subject returns the start of the message of an item's commit. The user's template is taken as it
// is, with any "[skip ci]" or "Fixes #1". The name of a file is not the user's, so it gives no such order.
func subject(s batch.Spec, item batch.Item) string {
	values := map[string]string{}
	for name, value := range item.Placeholders() {
		values[name] = text.OneLine(value)
	}
	if len(item.Paths) > 0 {
		values["item"] = delivery.Disarm(values["item"])
	}
	message := strings.TrimSpace(text.Printable(batch.Item{Values: values}.Expand(s.Message)))
	if message == "" {
		return delivery.Subject(title(s, item))
	}
	line, body, _ := strings.Cut(message, "\n")
	return strings.TrimSpace(line + "\n\n" + strings.TrimSpace(body))
}

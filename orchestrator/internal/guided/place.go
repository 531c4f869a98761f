package guided

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/workers"
)

// maxPlaces bounds the definitions of one file in a round. Each costs a request.
const maxPlaces = 4

// places are the parts of a file that must change: the definitions that the model has named, or else passages.
type places struct {
	Passages []passage `json:",omitempty"`
	Names    []string  `json:",omitempty"`
	// Sibling is the definition after which new ones go.
	Sibling string `json:",omitempty"`
}

// place asks for those of one file. Small models cannot copy lines into a search-and-replace form, but they can name a function.
// refusal is what was wrong with an earlier answer, or "".
func (t *turn) place(ctx context.Context, path string, v view, refusal string) (workers.Response, error) {
	hint := ""
	if t.repairing() {
		hint = ` If an import is missing, name "import".`
	}
	failedAttempts := 0
	if refusal != "" {
		hint += " Your last reply could not be used: " + refusal
		failedAttempts = 1
	}
	name := map[string]any{"type": "string"}
	names := map[string]any{"type": "array", "items": name, "minItems": 1, "maxItems": maxPlaces}
	reply, err := t.ask(ctx, question{
		system:      t.changeSystem(),
		text:        t.situation(v) + "\n\n" + fmt.Sprintf(prompt("place.md"), path, hint),
		schema:      object(map[string]any{"names": names, "sibling": name}),
		maxTokens:   maxChoiceTokens,
		temperature: t.temperature(failedAttempts),
	})
	if err != nil {
		return reply, err
	}
	return t.read(reply, kindPlace, []string{path}), nil
}

func parsePlaces(reply string) places {
	var said places
	decode(reply, &said)
	return places{Names: addNew(nil, said.Names[:min(len(said.Names), maxPlaces)]...), Sibling: said.Sibling}
}

// A target is the part of a file that one request writes.
type target struct {
	// name is "" for a passage.
	name    string
	section section
	// sibling is the name of the section, if the target is new and is to follow it.
	sibling string
}

func (t target) isNew() bool { return t.sibling != "" }

func (t target) isPassage() bool { return t.name == "" }

// target returns the place with the given index, or else why it cannot be written.
func (p places) target(f file, index int, request string) (t target, problem string) {
	if index < len(p.Passages) {
		return p.Passages[index].target(f)
	}
	if index >= len(p.Names) {
		return t, "the model named no definition to change in " + f.path + ", which is too long to be written in full."
	}
	name := p.Names[index]
	own := findSections(f, name, request)
	switch {
	case len(own) > 1:
		return t, fmt.Sprintf("%s has %d definitions of %s. Say which is meant, as in Class.%[3]s.", f.path, len(own), name)
	case len(own) == 1 && len(own[0].text()) > maxRewriteBytes:
		return t, fmt.Sprintf("%s in %s is too long for guided steps to write. Name a smaller part of it.", name, f.path)
	case len(own) == 1:
		return target{name: bareName(name), section: own[0]}, ""
	}
	siblings := findSections(f, p.Sibling, request+" "+name)
	if len(siblings) != 1 {
		return t, fmt.Sprintf("the model found no place in %s for %s. Name the definition that it should follow.", f.path, name)
	}
	return target{name: bareName(name), section: siblings[0], sibling: p.Sibling}, ""
}

func (t target) instruction(path string) string {
	if t.isNew() {
		return fmt.Sprintf(prompt("add-section.md"), t.name, path, t.sibling)
	}
	_, block, _ := strings.Cut(file{path, t.section.text()}.String(), "\n")
	if t.isPassage() {
		return fmt.Sprintf(prompt("rewrite-passage.md"), path, block)
	}
	return fmt.Sprintf(prompt("rewrite-section.md"), path, t.name, block)
}

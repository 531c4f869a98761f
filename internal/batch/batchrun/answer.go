package batchrun

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxStarts bounds the places in an answer at which JSON is looked for.
const maxStarts = 20

// validator holds answers to a schema. Nil takes any text.
type validator struct{ schema *jsonschema.Resolved }

func newValidator(source json.RawMessage) (*validator, error) {
	if source == nil {
		return nil, nil
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(source, &schema); err != nil {
		return nil, fmt.Errorf("the schema is not a JSON Schema: %w", err)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		// The library tells of a dialect that it lacks only when it validates.
		if probe := resolved.Validate(nil); probe != nil && strings.Contains(probe.Error(), "cannot validate version") {
			err = probe
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	return &validator{resolved}, nil
}

// read returns the JSON in an answer, which models like to put in a fence or after a sentence, or what is wrong with it.
func (v *validator) read(answer string) (value json.RawMessage, problem string) {
	if v == nil {
		return nil, ""
	}
	problem = "Your answer is not JSON."
	for tries, at := 0, 0; tries < maxStarts; tries++ {
		var raw json.RawMessage
		var decoded any
		decoder, step := json.NewDecoder(strings.NewReader(answer[at:])), min(1, len(answer)-at)
		if decoder.Decode(&raw) == nil && json.Unmarshal(raw, &decoded) == nil {
			err := v.schema.Validate(decoded)
			if compact := new(bytes.Buffer); err == nil && json.Compact(compact, raw) == nil {
				return compact.Bytes(), ""
			}
			problem, step = fmt.Sprintf("Your answer does not fit the schema: %v", err), int(decoder.InputOffset())
		} else if rest := strings.TrimSpace(answer[at:]); strings.HasPrefix(rest, `{"`) || strings.HasPrefix(rest, "{\n") {
			break // a part of a broken answer is not the answer
		}
		next := strings.IndexAny(answer[at+step:], "{[")
		if next < 0 {
			break
		}
		at += step + next
	}
	return nil, problem
}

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
type validator struct {
	schema *jsonschema.Resolved
	// source is the schema as workers are to see it.
	source json.RawMessage
}

func newValidator(source json.RawMessage) (*validator, error) {
	if source == nil {
		return nil, nil
	}
	// New batches have passed ReadSchema. One that an earlier release stored may not, and must still resume.
	if read, err := ReadSchema(string(source)); err == nil {
		source = read
	}
	resolved, err := resolve(source)
	if err != nil {
		return nil, err
	}
	return &validator{schema: resolved, source: source}, nil
}

func resolve(source json.RawMessage) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(source, &schema); err != nil {
		return nil, fmt.Errorf("the schema is not a JSON Schema: %w", err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	// The library tells of a dialect that it lacks only when it validates, and only in words.
	if err := resolved.Validate(nil); err != nil && strings.Contains(err.Error(), "cannot validate version") {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	return resolved, nil
}

// read returns the JSON in an answer, which models like to put in a fence or after a sentence, or what is wrong with it.
func (v *validator) read(answer string) (value json.RawMessage, problem string) {
	if v == nil {
		return nil, ""
	}
	problem = "The answer is not JSON."
	remaining := answer
	for range maxStarts {
		compact, decoded, length := leadingJSON(remaining)
		switch {
		case length > 0:
			err := v.schema.Validate(decoded)
			if err == nil {
				return compact, ""
			}
			problem = fmt.Sprintf("The answer does not fit the schema: %v", err)
		case beginsObject(remaining):
			return nil, problem // a part of a broken answer is not the answer
		default:
			length = min(1, len(remaining))
		}
		remaining = remaining[length:]
		next := strings.IndexAny(remaining, "{[")
		if next < 0 {
			break
		}
		remaining = remaining[next:]
	}
	return nil, problem
}

// leadingJSON returns the JSON value that s begins with, and the number of bytes up to its end. That is 0 if there is none.
func leadingJSON(s string) (compact json.RawMessage, decoded any, length int) {
	var raw json.RawMessage
	var buffer bytes.Buffer
	decoder := json.NewDecoder(strings.NewReader(s))
	if decoder.Decode(&raw) != nil || json.Unmarshal(raw, &decoded) != nil || json.Compact(&buffer, raw) != nil {
		return nil, nil, 0
	}
	return buffer.Bytes(), decoded, int(decoder.InputOffset())
}

func beginsObject(s string) bool {
	s = strings.TrimSpace(s)
	return strings.HasPrefix(s, `{"`) || strings.HasPrefix(s, "{\n")
}

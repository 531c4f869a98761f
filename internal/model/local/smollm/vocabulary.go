package smollm

import (
	"encoding/json"
	"fmt"
	"os"
)

// llama.cpp's kinds of token.
const (
	tokenNormal      = 1
	tokenControl     = 3 // never shown in a reply
	tokenUserDefined = 4 // shown, as the tags around a tool call must be
)

// A vocabulary is a tokenizer in GGUF's terms. A token's id is its index.
type vocabulary struct {
	tokens []string
	kinds  []int32
	merges []string
}

func readVocabulary(path string) (vocabulary, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return vocabulary{}, err
	}
	var file struct {
		Added []struct {
			ID      int
			Content string
			Special bool
		} `json:"added_tokens"`
		Model struct {
			Vocab  map[string]int
			Merges [][2]string
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return vocabulary{}, err
	}

	size := len(file.Model.Vocab) + len(file.Added)
	v := vocabulary{tokens: make([]string, size), kinds: make([]int32, size)}
	for token, id := range file.Model.Vocab {
		if err := v.set(id, token, tokenNormal); err != nil {
			return vocabulary{}, err
		}
	}
	for _, token := range file.Added {
		kind := int32(tokenUserDefined)
		if token.Special {
			kind = tokenControl
		}
		if err := v.set(token.ID, token.Content, kind); err != nil {
			return vocabulary{}, err
		}
	}
	for _, pair := range file.Model.Merges {
		v.merges = append(v.merges, pair[0]+" "+pair[1])
	}
	return v, nil
}

func (v vocabulary) set(id int, token string, kind int32) error {
	if id < 0 || id >= len(v.tokens) || v.kinds[id] != 0 {
		return fmt.Errorf("the id %d of token %q is repeated or out of range", id, token)
	}
	v.tokens[id] = token
	v.kinds[id] = kind
	return nil
}

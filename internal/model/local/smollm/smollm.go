// Package smollm converts SmolLM3-3B from the files that its makers publish to
// the one GGUF file that llama.cpp reads.
//
// It is not a general converter. llama.cpp's own needs Python and PyTorch, and
// packaged builds leave it out.
package smollm

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"path/filepath"
)

const (
	// Repo is the model's repository on Hugging Face.
	Repo = "HuggingFaceTB/SmolLM3-3B"
	// File is the name of the converted model.
	File = "SmolLM3-3B-Q4_0.gguf"

	tokenizerFile = "tokenizer.json"
)

// These come from the model's config.json.
const (
	layers        = 36
	queryHeads    = 16
	keyValueHeads = 4
	hiddenSize    = 2048
	feedForward   = 11008
	contextLength = 65536
	ropeBase      = 5e6
	normEpsilon   = 1e-6
	beginToken    = 128000
	endToken      = 128012
)

// Template is the chat template. The model's own drops earlier tool calls from
// the conversation, and llama-server then recognises none.
//
//go:embed template.jinja
var Template string

var weightFiles = []string{"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}

// Sources returns the files of [Repo] that [Convert] reads.
func Sources() []string {
	return append([]string{tokenizerFile}, weightFiles...)
}

// Convert reads the [Sources] from dir, and writes the model to w with four bits
// for each weight. It calls progress with the bytes of weights read so far.
func Convert(ctx context.Context, dir string, w io.Writer, progress func(done, total int64)) error {
	vocabulary, err := readVocabulary(filepath.Join(dir, tokenizerFile))
	if err != nil {
		return fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	var tensors []tensor
	var total int64
	for _, name := range weightFiles {
		listed, err := listTensors(filepath.Join(dir, name))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, t := range listed {
			total += t.sourceSize()
		}
		tensors = append(tensors, listed...)
	}

	out := bufio.NewWriterSize(w, 1<<20)
	if _, err := out.Write(header(describe(vocabulary), tensors)); err != nil {
		return err
	}
	var done int64
	for _, t := range tensors {
		if err := t.convert(ctx, out); err != nil {
			return fmt.Errorf("tensor %s: %w", t.name, err)
		}
		done += t.sourceSize()
		progress(done, total)
	}
	return out.Flush()
}

// describe returns what llama.cpp must know about the model, besides its weights.
func describe(v vocabulary) []property {
	return []property{
		{"general.architecture", "smollm3"},
		{"general.name", Repo},
		{"general.license", "apache-2.0"},
		{"general.file_type", uint32(fileMostlyQ4)},
		{"general.quantization_version", uint32(2)},
		// The sampling that the model's makers recommend.
		{"general.sampling.temp", float32(0.6)},
		{"general.sampling.top_p", float32(0.95)},
		{"smollm3.block_count", uint32(layers)},
		{"smollm3.context_length", uint32(contextLength)},
		{"smollm3.embedding_length", uint32(hiddenSize)},
		{"smollm3.feed_forward_length", uint32(feedForward)},
		{"smollm3.attention.head_count", uint32(queryHeads)},
		{"smollm3.attention.head_count_kv", uint32(keyValueHeads)},
		{"smollm3.attention.layer_norm_rms_epsilon", float32(normEpsilon)},
		{"smollm3.rope.freq_base", float32(ropeBase)},
		{"tokenizer.ggml.model", "gpt2"},
		{"tokenizer.ggml.pre", "smaug-bpe"},
		{"tokenizer.ggml.tokens", v.tokens},
		{"tokenizer.ggml.token_type", v.kinds},
		{"tokenizer.ggml.merges", v.merges},
		{"tokenizer.ggml.bos_token_id", uint32(beginToken)},
		{"tokenizer.ggml.eos_token_id", uint32(endToken)},
		{"tokenizer.ggml.add_bos_token", false},
		{"tokenizer.chat_template", Template},
	}
}

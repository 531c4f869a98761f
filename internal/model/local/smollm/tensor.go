package smollm

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
)

// The published weights are bfloat16, which is the top half of a float32.
const sourceWidth = 2

// A tensor is a matrix or vector of weights in a safetensors file.
type tensor struct {
	name     string // in GGUF
	shape    []int  // rows first
	encoding encoding
	heads    int // of attention, if the rows must be interleaved

	path  string
	start int64
}

// roles has the name, encoding and heads of each kind of tensor, by its published name without the layer.
var roles = map[string]tensor{
	// The embedding is also the output layer, where rounding costs the most.
	"embed_tokens":             {name: "token_embd", encoding: encodingQ8},
	"norm":                     {name: "output_norm", encoding: encodingF32},
	"input_layernorm":          {name: "attn_norm", encoding: encodingF32},
	"post_attention_layernorm": {name: "ffn_norm", encoding: encodingF32},
	"self_attn.q_proj":         {name: "attn_q", encoding: encodingQ4, heads: queryHeads},
	"self_attn.k_proj":         {name: "attn_k", encoding: encodingQ4, heads: keyValueHeads},
	"self_attn.v_proj":         {name: "attn_v", encoding: encodingQ4},
	"self_attn.o_proj":         {name: "attn_output", encoding: encodingQ4},
	"mlp.gate_proj":            {name: "ffn_gate", encoding: encodingQ4},
	"mlp.up_proj":              {name: "ffn_up", encoding: encodingQ4},
	"mlp.down_proj":            {name: "ffn_down", encoding: encodingQ4},
}

var publishedName = regexp.MustCompile(`^model\.(?:layers\.(\d+)\.)?(.+)\.weight$`)

// listTensors reads the index of a safetensors file: its length, then JSON.
func listTensors(path string) ([]tensor, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read

	var length int64
	if err := binary.Read(f, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	var index map[string]struct {
		Type    string   `json:"dtype"`
		Shape   []int    `json:"shape"`
		Offsets [2]int64 `json:"data_offsets"`
	}
	if err := json.NewDecoder(io.LimitReader(f, length)).Decode(&index); err != nil {
		return nil, err
	}
	delete(index, "__metadata__")

	var tensors []tensor
	for _, name := range slices.Sorted(maps.Keys(index)) {
		entry := index[name]
		t, known := newTensor(name, entry.Shape)
		if !known || entry.Type != "BF16" {
			return nil, fmt.Errorf("SmolLM3 has no %s tensor %s of shape %v", entry.Type, name, entry.Shape)
		}
		t.path = path
		t.start = int64(binary.Size(length)) + length + entry.Offsets[0]
		tensors = append(tensors, t)
	}
	return tensors, nil
}

func newTensor(published string, shape []int) (t tensor, known bool) {
	match := publishedName.FindStringSubmatch(published)
	if match == nil || len(shape) == 0 || slices.Min(shape) <= 0 {
		return tensor{}, false
	}
	t, known = roles[match[2]]
	t.name += ".weight"
	t.shape = shape
	if match[1] != "" {
		t.name = "blk." + match[1] + "." + t.name
	}
	if t.heads > 0 && t.rows()%(2*t.heads) != 0 {
		return tensor{}, false
	}
	return t, known && t.columns()%blockLength == 0
}

func (t tensor) columns() int { return t.shape[len(t.shape)-1] }

func (t tensor) rows() int {
	if len(t.shape) == 1 {
		return 1
	}
	return t.shape[0]
}

func (t tensor) sourceSize() int64 { return int64(t.rows()) * int64(t.columns()) * sourceWidth }

// size returns the bytes of the converted tensor.
func (t tensor) size() int { return t.rows() * (t.columns() / blockLength) * t.encoding.blockSize }

// sourceRow returns the published row that becomes the given one. The makers'
// code rotates the two halves of a head, and llama.cpp rotates neighbours.
func (t tensor) sourceRow(row int) int {
	if t.heads == 0 {
		return row
	}
	headSize := t.rows() / t.heads
	within := row % headSize
	return row - within + within%2*(headSize/2) + within/2
}

// convert writes the tensor a row at a time, so that it needs little memory.
func (t tensor) convert(ctx context.Context, w io.Writer) error {
	f, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it was only read

	source := make([]byte, t.columns()*sourceWidth)
	weights := make([]float32, t.columns())
	var encoded []byte
	for row := range t.rows() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := f.ReadAt(source, t.start+int64(t.sourceRow(row))*int64(len(source))); err != nil {
			return err
		}
		for i := range weights {
			top := binary.LittleEndian.Uint16(source[i*sourceWidth:])
			weights[i] = math.Float32frombits(uint32(top) << 16)
		}
		encoded = encoded[:0]
		for block := range slices.Chunk(weights, blockLength) {
			encoded = t.encoding.appendBlock(encoded, block)
		}
		if _, err := w.Write(encoded); err != nil {
			return err
		}
	}
	_, err = w.Write(padding(t.size()))
	return err
}

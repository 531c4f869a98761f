package smollm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestEncodingsRoundToTheNearestStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		block := make([]float32, blockLength)
		for i := range block {
			block[i] = float32(random.NormFloat64())
		}
		q4 := appendQ4(nil, block)
		q8 := appendQ8(nil, block)
		if len(q4) != encodingQ4.blockSize || len(q8) != encodingQ8.blockSize {
			t.Fatalf("blocks of %d and %d bytes", len(q4), len(q8))
		}
		for i, weight := range block {
			nibble := q4[2+i%16] >> (i / 16 * 4) & 15
			// The far end of the range has no step of its own.
			wantNear(t, weight, float32(nibble)-8, scaleOf(q4), 1.01)
			wantNear(t, weight, float32(int8(q8[2+i])), scaleOf(q8), 0.6)
		}
	}
}

func scaleOf(block []byte) float32 {
	return float16.Frombits(binary.LittleEndian.Uint16(block)).Float32()
}

func wantNear(t *testing.T, weight, multiple, scale, steps float32) {
	t.Helper()
	if magnitude(multiple*scale-weight) > magnitude(scale)*steps {
		t.Fatalf("%v became %v times %v", weight, multiple, scale)
	}
}

func TestTheHalvesOfAHeadAreInterleaved(t *testing.T) {
	twoHeads := tensor{shape: []int{8, blockLength}, heads: 2}
	var got []int
	for row := range 8 {
		got = append(got, twoHeads.sourceRow(row))
	}
	if want := []int{0, 2, 1, 3, 4, 6, 5, 7}; !slices.Equal(got, want) {
		t.Errorf("rows %v, want %v", got, want)
	}
}

// safetensors returns a file with one vector, whose weights all have the given value.
func safetensors(name string, value float32) string {
	entry := map[string]any{"dtype": "BF16", "shape": []int{blockLength}, "data_offsets": []int{0, blockLength * sourceWidth}}
	index, _ := json.Marshal(map[string]any{name: entry})
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(index))), index...)
	for range blockLength {
		file = binary.LittleEndian.AppendUint16(file, uint16(math.Float32bits(value)>>16))
	}
	return string(file)
}

func sources() fixture.Files {
	return fixture.Files{
		tokenizerFile:  `{"added_tokens": [{"id": 2, "content": "<end>", "special": true}], "model": {"vocab": {"a": 0, "b": 1}, "merges": [["a", "b"]]}}`,
		weightFiles[0]: safetensors("model.layers.3.input_layernorm.weight", 1.5),
		weightFiles[1]: safetensors("model.norm.weight", -2),
	}
}

func TestConvert(t *testing.T) {
	var model bytes.Buffer
	var left int64
	err := Convert(t.Context(), fixture.Dir(t, sources()), &model, func(done, total int64) { left = total - done })
	if err != nil || left != 0 {
		t.Fatalf("error %v, with %d bytes left", err, left)
	}
	weights := appendF32(nil, slices.Repeat([]float32{1.5}, blockLength))
	weights = appendF32(weights, slices.Repeat([]float32{-2}, blockLength))
	head, found := strings.CutSuffix(model.String(), string(weights))
	if !found || len(head)%alignment != 0 || !strings.HasPrefix(head, "GGUF\x03\x00\x00\x00\x02") {
		t.Errorf("weights found: %v, after %d bytes that begin %.12q", found, len(head), head)
	}
	fixture.Contains(t, head, "blk.3.attn_norm.weight", "output_norm.weight", "<end>", "a b", Template)
}

func TestConvertRefusesOtherFiles(t *testing.T) {
	whole := sources()[weightFiles[1]]
	for want, changed := range map[string]fixture.Files{
		"no BF16 tensor lm_head.weight": {weightFiles[1]: safetensors("lm_head.weight", 1)},
		"output_norm.weight: EOF":       {weightFiles[1]: whole[:len(whole)-1]},
		"out of range":                  {tokenizerFile: `{"model": {"vocab": {"a": 5}}}`},
	} {
		dir := fixture.Dir(t, sources())
		fixture.Write(t, dir, changed)
		err := Convert(t.Context(), dir, new(bytes.Buffer), func(int64, int64) {})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

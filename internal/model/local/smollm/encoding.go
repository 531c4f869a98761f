package smollm

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// Weights are stored in blocks of this many, which share one scale.
const blockLength = 32

// An encoding is one of ggml's ways to store weights.
type encoding struct {
	id          uint32
	blockSize   int // bytes
	appendBlock func(out []byte, block []float32) []byte
}

var (
	encodingF32 = encoding{id: 0, blockSize: 4 * blockLength, appendBlock: appendF32}
	// Of ggml's four-bit encodings, Q4_0 has the fastest kernels for processors.
	encodingQ4 = encoding{id: 2, blockSize: 2 + blockLength/2, appendBlock: appendQ4}
	encodingQ8 = encoding{id: 8, blockSize: 2 + blockLength, appendBlock: appendQ8}
)

func appendF32(out []byte, block []float32) []byte {
	for _, weight := range block {
		out = binary.LittleEndian.AppendUint32(out, math.Float32bits(weight))
	}
	return out
}

// appendQ4 stores each weight as a multiple of the scale from -8 to 7. A byte
// holds one weight from each half of the block.
func appendQ4(out []byte, block []float32) []byte {
	out, inverse := appendScale(out, extreme(block)/-8)
	for i := range blockLength / 2 {
		low := min(15, byte(block[i]*inverse+8.5))
		high := min(15, byte(block[i+blockLength/2]*inverse+8.5))
		out = append(out, low|high<<4)
	}
	return out
}

// appendQ8 stores each weight as a multiple of the scale from -127 to 127.
func appendQ8(out []byte, block []float32) []byte {
	out, inverse := appendScale(out, magnitude(extreme(block))/127)
	for _, weight := range block {
		out = append(out, byte(int8(math.Round(float64(weight*inverse)))))
	}
	return out
}

func appendScale(out []byte, scale float32) (extended []byte, inverse float32) {
	if scale != 0 {
		inverse = 1 / scale
	}
	return binary.LittleEndian.AppendUint16(out, float16.Fromfloat32(scale).Bits()), inverse
}

// extreme returns the weight that is furthest from zero.
func extreme(block []float32) float32 {
	var found, largest float32
	for _, weight := range block {
		if size := magnitude(weight); size > largest {
			found = weight
			largest = size
		}
	}
	return found
}

func magnitude(x float32) float32 { return float32(math.Abs(float64(x))) }

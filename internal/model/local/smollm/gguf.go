package smollm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	ggufVersion  = 3
	alignment    = 32 // of the first tensor, and of each one after it
	fileMostlyQ4 = 2
)

// GGUF's types of value.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeBool    = 7
	typeString  = 8
	typeArray   = 9
)

// A property is a key and value in a GGUF header.
type property struct {
	key   string
	value any
}

// header returns all of a GGUF file that comes before the weights.
func header(properties []property, tensors []tensor) []byte {
	var h headerBuffer
	h.WriteString("GGUF")
	h.numbers(uint32(ggufVersion), uint64(len(tensors)), uint64(len(properties)))
	for _, p := range properties {
		h.text(p.key)
		h.value(p.value)
	}
	offset := 0
	for _, t := range tensors {
		h.text(t.name)
		h.numbers(uint32(len(t.shape)))
		for _, length := range slices.Backward(t.shape) {
			h.numbers(uint64(length))
		}
		h.numbers(t.encoding.id, uint64(offset))
		offset += t.size() + len(padding(t.size()))
	}
	h.Write(padding(h.Len()))
	return h.Bytes()
}

// padding returns the zeros that must follow size bytes.
func padding(size int) []byte {
	return make([]byte, (alignment-size%alignment)%alignment)
}

type headerBuffer struct{ bytes.Buffer }

func (h *headerBuffer) numbers(values ...any) {
	for _, value := range values {
		_ = binary.Write(h, binary.LittleEndian, value) // a buffer takes any value of fixed size
	}
}

func (h *headerBuffer) text(s string) {
	h.numbers(uint64(len(s)))
	h.WriteString(s)
}

func (h *headerBuffer) value(value any) {
	switch value := value.(type) {
	case uint32:
		h.numbers(uint32(typeUint32), value)
	case float32:
		h.numbers(uint32(typeFloat32), value)
	case bool:
		h.numbers(uint32(typeBool), value)
	case string:
		h.numbers(uint32(typeString))
		h.text(value)
	case []int32:
		h.numbers(uint32(typeArray), uint32(typeInt32), uint64(len(value)), value)
	case []string:
		h.numbers(uint32(typeArray), uint32(typeString), uint64(len(value)))
		for _, s := range value {
			h.text(s)
		}
	default:
		panic(fmt.Sprintf("GGUF has no type for %T", value))
	}
}

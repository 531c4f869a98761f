package page

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strconv"
)

// partSize is enough JSON to compress well, and is unpacked in a few milliseconds.
const partSize = 512 << 10

// parts holds values compressed, as they come. A part is lines of a key, a space and a JSON value.
type parts struct {
	closed  [][]byte     // compressed
	open    bytes.Buffer // not yet compressed
	lastKey int
	err     error // the first one
}

// location says where the values of one agent or file are: under which key, and in which parts.
type location struct {
	Key   int   `json:"key,omitempty"`
	Parts []int `json:"parts,omitempty"`
}

// add appends value to the open part, and notes its position in to.
func (p *parts) add(to *location, value any) {
	if to.Key == 0 {
		p.lastKey++
		to.Key = p.lastKey
	}
	openPart := len(p.closed)
	if n := len(to.Parts); n == 0 || to.Parts[n-1] != openPart {
		to.Parts = append(to.Parts, openPart)
	}
	p.open.WriteString(strconv.Itoa(to.Key) + " ")
	p.encode(value)
	if p.open.Len() >= partSize {
		p.closed = append(p.closed, p.pack())
	}
}

func (p *parts) encode(value any) {
	out := json.NewEncoder(&p.open)
	out.SetEscapeHTML(false) // the page has it in base64
	err := out.Encode(value)
	if p.err == nil {
		p.err = err
	}
}

// pack compresses and empties the open part.
func (p *parts) pack() []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, _ = p.open.WriteTo(zip)                             // writing to a buffer cannot fail
	_ = zip.Close()
	return packed.Bytes()
}

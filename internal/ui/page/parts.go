package page

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"strconv"
)

// partSize is enough JSON to compress well, and is unpacked in a few milliseconds.
const partSize = 512 << 10

// parts holds values compressed, as they come. A part is lines of a key, a space and a JSON value.
type parts struct {
	closed [][]byte
	open   bytes.Buffer
	zip    *gzip.Writer
	keys   int
	err    error
}

// place says where the values of one owner are.
type place struct {
	Key   int   `json:"key,omitempty"`
	Parts []int `json:"parts,omitempty"`
}

func (p *parts) add(to *place, value any) {
	if to.Key == 0 {
		p.keys++
		to.Key = p.keys
	}
	if n := len(to.Parts); n == 0 || to.Parts[n-1] != len(p.closed) {
		to.Parts = append(to.Parts, len(p.closed))
	}
	p.open.WriteString(strconv.Itoa(to.Key) + " ")
	if p.encode(value); p.open.Len() >= partSize {
		p.closed = append(p.closed, p.pack())
	}
}

func (p *parts) encode(value any) {
	out := json.NewEncoder(&p.open)
	out.SetEscapeHTML(false) // the page has it in base64
	p.err = cmp.Or(p.err, out.Encode(value))
}

// pack compresses and empties the open part.
func (p *parts) pack() []byte {
	if p.zip == nil {
		p.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	var packed bytes.Buffer
	p.zip.Reset(&packed)
	_, err := p.open.WriteTo(p.zip)
	p.err = cmp.Or(p.err, err, p.zip.Close())
	return packed.Bytes()
}

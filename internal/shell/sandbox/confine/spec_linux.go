package confine

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// A Spec is what a launcher is to do. It travels as numbers and counted bytes,
// since JSON would mangle what is not UTF-8, and gob is slow to start.
type Spec struct {
	Features  Features
	Layout    Layout
	Args, Env []string
	Dir       string
}

// flags returns the booleans of s, in the order in which they travel.
func (s *Spec) flags() []*bool {
	return []*bool{&s.Features.Network, &s.Features.Mounts, &s.Layout.Network}
}

// lists returns the lists of strings in s, in the order in which they travel.
func (s *Spec) lists() []*[]string {
	return []*[]string{&s.Layout.Writable, &s.Layout.Protected, &s.Layout.Hidden, &s.Layout.Readable, &s.Args, &s.Env}
}

// Encode returns the message for a launcher.
func (s *Spec) Encode() []byte {
	message := appendNumber(nil, s.Features.ABI)
	for _, flag := range s.flags() {
		bit := 0
		if *flag {
			bit = 1
		}
		message = appendNumber(message, bit)
	}
	for _, list := range s.lists() {
		message = appendNumber(message, len(*list))
		for _, text := range *list {
			message = appendText(message, text)
		}
	}
	message = appendNumber(message, len(s.Layout.Mounts))
	for _, m := range s.Layout.Mounts {
		message = appendText(message, m.Source)
		message = appendText(message, m.Target)
	}
	return appendText(message, s.Dir)
}

func appendNumber(message []byte, n int) []byte { return binary.AppendUvarint(message, uint64(n)) }

func appendText(message []byte, text string) []byte {
	return append(appendNumber(message, len(text)), text...)
}

// readSpec reads what [Spec.Encode] returned, and waits for nothing after it. A message that is cut short is an error.
func readSpec(from io.Reader) (Spec, error) {
	d := decoder{from: bufio.NewReader(from)}
	var s Spec
	s.Features.ABI = d.number()
	for _, flag := range s.flags() {
		*flag = d.number() == 1
	}
	for _, list := range s.lists() {
		for left := d.number(); left > 0 && d.err == nil; left-- {
			*list = append(*list, d.text())
		}
	}
	for left := d.number(); left > 0 && d.err == nil; left-- {
		source := d.text()
		target := d.text()
		s.Layout.Mounts = append(s.Layout.Mounts, Mount{Source: source, Target: target})
	}
	s.Dir = d.text()
	if d.err != nil {
		return Spec{}, fmt.Errorf("read what to launch: %w", d.err)
	}
	return s, nil
}

// A decoder reads nothing more after its first error.
type decoder struct {
	from *bufio.Reader
	err  error
}

func (d *decoder) number() int {
	var n uint64
	if d.err == nil {
		n, d.err = binary.ReadUvarint(d.from)
	}
	return int(n)
}

func (d *decoder) text() string {
	size := d.number()
	var text strings.Builder
	if d.err == nil {
		_, d.err = io.CopyN(&text, d.from, int64(size))
	}
	return text.String()
}

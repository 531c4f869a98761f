package text

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
)

// WriteJSONList writes v as a line of JSON, with the entries of list in place of the first empty array named key.
// It encodes one entry at a time with marshal, so a long list is never in memory as a whole.
func WriteJSONList[T any](w io.Writer, v any, key string, list iter.Seq[T], marshal func(any) ([]byte, error)) error {
	frame, err := marshal(v)
	if err != nil {
		return err
	}
	opening := `"` + key + `":[`
	before, after, found := bytes.Cut(frame, []byte(opening+"]"))
	if !found {
		return fmt.Errorf("%T has no empty array named %q", v, key)
	}
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	fmt.Fprintf(out, "%s%s", before, opening)
	separator := ""
	for entry := range list {
		encoded, err := marshal(entry)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, encoded)
		separator = ","
	}
	fmt.Fprintf(out, "]%s\n", after)
	return out.Flush()
}

package textfile

import (
	"strings"
	"testing"
)

func TestInvalidTextNamesTheFileTheLineAndTheCure(t *testing.T) {
	got, err := ReadFrom("muster.yaml", strings.NewReader("a: 1\r\n# \xcf\xf0\r\n"))
	const want = "muster.yaml is not valid UTF-8 at line 2; save it as UTF-8"
	if err == nil || err.Error() != want {
		t.Errorf("got the error %v, want %s", err, want)
	}
	if got != "a: 1\n# \uFFFD\uFFFD\n" {
		t.Errorf("got the text %q", got)
	}
}

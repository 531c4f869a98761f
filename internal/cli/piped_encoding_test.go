package cli

import (
	"strings"
	"testing"
)

func TestPipedTextMayHoldAnotherEncoding(t *testing.T) {
	piped := readPiped(strings.NewReader("-caf\xe9\n+cafe\n"))
	<-piped.ended
	if piped.err != nil || !strings.Contains(piped.message(), "-caf\ufffd\n+cafe") {
		t.Errorf("got %q, %v", piped.message(), piped.err)
	}
}

package confine

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

// Every sandboxed command starts the whole binary again, and waits until Go reaches this package's init.
// One import such as net, regexp or os/exec lets many unrelated packages go first. Before allowing another,
// count the lines of: GODEBUG=inittrace=1 bash -c 'exec -a muster-sandbox-launcher ./muster'
func TestImportsStayLight(t *testing.T) {
	allowed := strings.Fields(`bufio encoding/binary errors fmt io os os/signal path/filepath runtime
		slices strconv strings syscall time unsafe golang.org/x/sys/unix`)
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if !slices.Contains(allowed, path) {
			t.Errorf("importing %s may slow the start of every sandboxed command", path)
		}
	}
}

package isolated

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// usePackages gives the project a crate, and returns a count of the frozen installs in the verifier.
// Those fail unless the lockfile names the crates of the manifest.
func (r *rig) usePackages() func() int {
	fixture.Write(r, r.cfg.Run.Project, files{"Cargo.toml": "[dependencies]\na = '1'\n", "Cargo.lock": "# a\n"})
	var mu sync.Mutex
	installs := 0
	r.cfg.Packages.Run = func(_ context.Context, c lockfiles.Command) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(c.Dir, r.cfg.State.Project(r.cfg.Run.Project).Verifiers()) {
			installs++
		}
		if strings.Contains(fixture.Read(c.Dir, "Cargo.toml"), "b =") != strings.Contains(fixture.Read(c.Dir, "Cargo.lock"), "# b") {
			return "the lockfile is out of date", nil
		}
		return "", nil
	}
	r.crash()
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return installs
	}
}

func TestTheVerifierInstallsOnceForEachStateOfTheManifests(t *testing.T) {
	r := newRig(t, "true")
	installs := r.usePackages()
	r.land("plain", files{"a": "new\n"})
	r.equal(installs(), 0)

	s := r.start("w", files{"Cargo.toml": "[dependencies]\na = '1'\nb = '1'\n"})
	fixture.Contains(t, r.submit(s, changeset.Submission{Seq: 1}, changeset.Returned).Feedback, "the lockfile is out of date")
	r.must(s.Open(t.Context()))
	fixture.Write(t, s.Dir(), files{"Cargo.lock": "# a\n# b\n"})
	r.submit(s, changeset.Submission{Seq: 2}, changeset.Landed)
	before := installs()
	for i := range 2 {
		r.land(fmt.Sprint("later", i), files{"b": fmt.Sprint(i)})
	}
	r.equal(installs(), before)
}

func TestInstallMissing(t *testing.T) {
	r := newRig(t, "true")
	installs := r.usePackages()
	r.land("first", files{"a": "new\n"})
	has, err := (&verifierCheckout{w: r.w}).Install(t.Context())
	r.must(err)
	r.equal(has, true)
	r.land("second", files{"a": "newer\n"})
	r.land("third", files{"a": "newest\n"})
	r.equal(installs(), 1)
}

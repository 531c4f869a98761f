package sandbox

import "testing"

func TestAKeeperServesAnotherBoxOnlyIfNothingIsLeftInIt(t *testing.T) {
	tests := []struct {
		name, first string
		reused      bool
	}{
		{"a plain command", "touch $TMPDIR/note", true},
		{"shared memory", "ipcmk -M 4096", true},
		{"a process", "setsid sleep 600 >/dev/null 2>&1 &", false},
		{"a packet", "! $PEER dial tcp 127.0.0.1:19474", false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t, detected(t))
			if !f.Mounts || !f.Network {
				t.Skip("no namespaces")
			}
			f.need("ipcmk")
			must(t, EndSpares())
			f.passes(test.first)
			first := f.box.system.keeper
			must(t, f.box.Close())

			f.box = f.newBox()
			f.passes(`test ! -e $TMPDIR/note; test $(wc -l </proc/sysvipc/shm) = 1; ! grep -qs '^sleep' /proc/*/comm`)
			second := f.box.system.keeper
			if reused := second == first; reused != test.reused {
				t.Errorf("the keeper was used again: %t", reused)
			}
			must(t, f.box.Close())
			must(t, EndSpares())
			if first.ProcessState == nil || second.ProcessState == nil {
				t.Error("a keeper is still running")
			}
		})
	}
}

func TestASpareThatWasKilledIsNoError(t *testing.T) {
	f := newFixture(t, detected(t))
	if !f.Mounts || !f.Network {
		t.Skip("no namespaces")
	}
	f.passes("true")
	keeper := f.box.system.keeper
	must(t, f.box.Close())
	must(t, keeper.Process.Kill())
	must(t, EndSpares())
}

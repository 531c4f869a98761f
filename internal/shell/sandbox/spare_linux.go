package sandbox

import (
	"errors"
	"os/exec"
	"sync"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// spares are the keepers that their Boxes have left without a trace. To start one costs as much as a small command.
var spares struct {
	sync.Mutex
	systems []system
}

// takeSpare gives s a spare keeper, if there is one that still answers.
func (s *system) takeSpare() bool {
	for {
		spare, ok := popSpare(s.features)
		if !ok {
			return false
		}
		if spare.renew() {
			*s = spare
			return true
		}
		_ = spare.endKeeper() // it ran nothing for s
	}
}

func popSpare(f features) (system, bool) {
	spares.Lock()
	defer spares.Unlock()
	for i, spare := range spares.systems {
		if spare.features == f {
			spares.systems = append(spares.systems[:i], spares.systems[i+1:]...)
			return spare, true
		}
	}
	return system{}, false
}

// close ends all that the keeper has started. If nothing is left of that, the keeper becomes a spare.
func (s *system) close() error {
	// Without namespaces, the keeper's own restrictions tie its programs together.
	if s.keeper == nil || !s.features.Mounts || !s.features.Network || !s.isEmpty() {
		return s.endKeeper()
	}
	spares.Lock()
	defer spares.Unlock()
	spares.systems = append(spares.systems, *s)
	*s = system{features: s.features}
	return nil
}

// renew asks the keeper to make ready for another Box, and reports whether it could.
func (s *system) renew() bool {
	if s.tellKeeper(confine.Renew, nil) != nil {
		return false
	}
	_, err := awaitReady(s.channel)
	return err == nil
}

// EndSpares ends the idle helper processes that closed Boxes have left for later ones. They also end with this process.
func EndSpares() error {
	spares.Lock()
	systems := spares.systems
	spares.systems = nil
	spares.Unlock()
	errs := make([]error, len(systems))
	var group sync.WaitGroup
	for i := range systems {
		group.Go(func() {
			err := systems[i].endKeeper()
			// A spare runs nothing, so it does not matter how it ended.
			if _, ended := errors.AsType[*exec.ExitError](err); !ended {
				errs[i] = err
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

package app

import (
	"errors"

	"github.com/muster/muster/internal/state/runs"
)

// NoModel is the name of the model under which a batch's codemod works alone.
const NoModel = "none"

// addModels checks every model that a run may come to use, unless the session is to have none.
func (s *Session) addModels() error {
	c := s.opts.Config
	unnamed := s.modelNames(s.top)[0] == "" && c.BaseURL == "" && s.noDefault == nil
	s.modelless = c.Model == NoModel || unnamed && s.opts.ModelOptional
	if s.top.Outside() { // a program does the work, and only a rung or a reviewer may need a model
		s.modelless = false
	}
	if s.modelless && s.reviewer != nil {
		return errors.New("a review needs a model; pass --model, or --review=false")
	}
	if s.modelless {
		return nil
	}
	if refused, _ := s.modelFlaws(s.usedTypes()); len(refused) > 0 {
		return joinFlaws(refused)
	}
	for _, t := range s.types.Reachable(s.top, c.Limits.Depth) {
		for _, name := range s.allModelNames(t) {
			if err := s.addModel(name); err != nil {
				return err
			}
		}
	}
	return s.addReviewModels()
}

// checkHasModel refuses work that cannot be done without a model, if the session has none. b is nil unless it is a batch.
func (s *Session) checkHasModel(b *runs.Batch) error {
	if s.modelless && (b == nil || b.Exec == "") {
		return errors.New("only a batch with --exec works without a model; pass --model, or set MUSTER_MODEL")
	}
	return nil
}

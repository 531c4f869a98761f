package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/muster/muster/workers"
)

// maxRefusals of one kind of file, with none accepted, show that a model cannot see that kind. One may be the file's fault.
const maxRefusals = 2

// sight is what a member has learned about the images and PDFs that its server takes.
// No list says which models can see, so files are sent until the server refuses them. The zero value is ready.
type sight struct {
	mu    sync.Mutex
	files map[fileID]fate
	// refusals and accepted are by [kindOf].
	refusals map[string]int
	accepted map[string]bool
}

// fileID is one showing of a file, so that a model which reads it again gets another try.
type fileID struct{ call, sum string }

// A fate is what became of a file in the requests so far.
type fate struct {
	accepted bool
	// failed says that the server has failed once on a request with it, which may have been chance.
	failed bool
	// refusedAt, unless 0, is how many messages its conversation had when the server refused it.
	refusedAt int
}

// A shownFile is a file in a request. It is old if the model has replied since.
type shownFile struct {
	id   fileID
	kind string
	old  bool
}

const (
	kindImages = "images"
	kindPDFs   = "PDFs"
)

func kindOf(file workers.Media) string {
	if file.Type == workers.TypePDF {
		return kindPDFs
	}
	return kindImages
}

// suspects are the files to leave out of a refused request, in turn. Many servers take images but no PDFs, or only a few images.
var suspects = []func(shownFile) bool{
	func(f shownFile) bool { return f.kind == kindPDFs },
	func(f shownFile) bool { return f.old },
	func(shownFile) bool { return true },
}

// generateWithMedia makes one attempt at req, with the files that the model can see. If the server
// refuses it, it asks again with fewer. A request that then passes shows that those files were the cause.
func (m *member) generateWithMedia(ctx context.Context, model workers.Model, req workers.Request) (workers.Response, error) {
	if !slices.ContainsFunc(req.Messages, func(m workers.Message) bool { return len(m.Media) > 0 }) {
		return model.Generate(ctx, req)
	}
	visible, files := m.visible(req, nil)
	resp, err := model.Generate(ctx, visible)
	if err == nil {
		m.sight.learn(files, nil, 0)
		return resp, nil
	}
	if !mayBeMedia(err) || m.sight.deservesRetry(files, err) {
		return resp, err
	}
	refusal := err
	var left []shownFile
	for _, suspect := range suspects {
		next := slices.DeleteFunc(slices.Clone(files), func(f shownFile) bool { return !suspect(f) })
		if len(next) == 0 || slices.Equal(next, left) {
			continue
		}
		left = next
		visible, sent := m.visible(req, left)
		resp, err = model.Generate(ctx, visible)
		if err == nil {
			m.sight.learn(sent, left, len(req.Messages))
			for _, f := range left {
				m.notifyOnce("refused "+f.kind, fmt.Sprintf("%s goes on without %s that its server did not take, and is told that it cannot see them: %v. "+
					"If it never can, set models: {%[1]q: {vision: false}}", m.name, f.kind, refusal))
			}
		}
		if !mayBeMedia(err) {
			break
		}
	}
	return resp, err
}

// mayBeMedia reports whether err is one that servers give for a file. Some answer 500, and a gateway 413 or 502.
func mayBeMedia(err error) bool {
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok || fault.Status == 0 {
		return false
	}
	broke := fault.Kind == workers.KindUnavailable && fault.Status >= http.StatusInternalServerError && fault.Status <= http.StatusBadGateway
	return broke || fault.Kind == workers.KindRefused || fault.Status == http.StatusRequestEntityTooLarge
}

// deservesRetry reports whether err is more likely an outage than the fault of files:
// each was either accepted before, or meets its first failure.
func (s *sight) deservesRetry(files []shownFile, err error) bool {
	if fault, ok := errors.AsType[*workers.ModelError](err); !ok || fault.Kind != workers.KindUnavailable {
		return false
	}
	s.lock()
	defer s.mu.Unlock()
	retry := true
	for _, f := range files {
		known := s.files[f.id]
		if known.accepted {
			continue
		}
		retry = retry && !known.failed
		known.failed = true
		s.files[f.id] = known
	}
	return retry
}

// learn notes that a request of this many messages passed, with the files sent and without those refused.
func (s *sight) learn(sent, refused []shownFile, messages int) {
	s.lock()
	defer s.mu.Unlock()
	for _, f := range sent {
		s.files[f.id] = fate{accepted: true}
		s.accepted[f.kind] = true
	}
	for _, f := range refused {
		s.files[f.id] = fate{refusedAt: messages}
	}
	for _, kind := range []string{kindImages, kindPDFs} {
		if slices.ContainsFunc(refused, func(f shownFile) bool { return f.kind == kind }) {
			s.refusals[kind]++
		}
	}
}

// lock takes mu, and makes the maps on first use.
func (s *sight) lock() {
	s.mu.Lock()
	if s.files == nil {
		s.files = map[fileID]fate{}
		s.refusals = map[string]int{}
		s.accepted = map[string]bool{}
	}
}

// recall returns what became of f, and whether the server seems to refuse all of its kind.
func (s *sight) recall(f shownFile) (known fate, refusesKind bool) {
	s.lock()
	defer s.mu.Unlock()
	return s.files[f.id], s.refusals[f.kind] >= maxRefusals && !s.accepted[f.kind]
}

// visible returns req with a statement in place of each file that the model cannot see or that is in left, and the files that stay.
func (m *member) visible(req workers.Request, left []shownFile) (workers.Request, []shownFile) {
	var sent []shownFile
	messages := slices.Clone(req.Messages)
	staleBefore := 0 // the replies before this index were signed over a file that is now gone
	for i, message := range messages {
		if i < staleBefore {
			messages[i].Opaque = message.Opaque.AsStale()
		}
		if len(message.Media) == 0 {
			continue
		}
		old := slices.ContainsFunc(messages[i:], isReply)
		messages[i] = message.Withhold(func(file workers.Media) string {
			f := shownFile{id: fileID{call: message.CallID, sum: file.SHA256}, kind: kindOf(file), old: old}
			known, refusesKind := m.sight.recall(f)
			if slices.Contains(left, f) {
				known.refusedAt = len(messages)
			}
			staleBefore = max(staleBefore, known.refusedAt)
			switch {
			case known.refusedAt > 0:
				return "the server did not take it, so you cannot see it. Do not guess at what it shows"
			case !m.sees(refusesKind):
				m.notifyOnce("blind "+f.kind, fmt.Sprintf("%s cannot see %s, and is told so. If it can, set models: {%[1]q: {vision: true}}", m.name, f.kind))
				return "this model cannot see " + f.kind + ". Do not guess at what it shows"
			case len(file.Data) == 0:
				return "its saved copy is gone. Ask for it again if you need it"
			}
			sent = append(sent, f)
			return ""
		})
		req.InputTokens = max(1, req.InputTokens+messages[i].Tokens()-message.Tokens())
	}
	req.Messages = messages
	return req, sent
}

// sees reports whether the model is sent a kind of file. A program's own model may
// ignore files in silence, and muster starts a local one without the weights for images.
func (m *member) sees(refusesKind bool) bool {
	if m.settings.Vision != nil {
		return *m.settings.Vision
	}
	return !refusesKind && m.pool.Supplied[m.name] == nil && !m.pool.isLocal(m.name)
}

package adapter

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Server is what a model server on a private network says of how it runs one model. Zero values are unknown.
type Server struct {
	// Window is the size that the model was loaded with, which may be far below its largest.
	Window int
	// Slots is how many requests it serves at once.
	Slots int
	// Truncates says that it is Ollama, which drops the start of a long conversation and answers anyway.
	Truncates bool
}

// Inspect asks llama-server's, Ollama's and LM Studio's own routes on cfg's host, if that is nearby.
// The last two answer only for a model that is loaded.
func Inspect(ctx context.Context, cfg Config) Server {
	cfg.BaseURL = strings.TrimRight(cfg.BaseURL, "/")
	cfg.BaseURL = strings.TrimSuffix(cfg.BaseURL, messagesRoute)
	cfg.BaseURL = strings.TrimSuffix(cfg.BaseURL, responsesRoute)
	e := newEndpoint(cfg, chatRoute)
	root, endsInV1 := strings.CutSuffix(e.base, "/v1")
	usualPath := endsInV1 || strings.TrimRight(e.url.Path, "/") == ""
	if e.invalid != nil || !nearby(e.url.Hostname()) || !usualPath {
		return Server{}
	}

	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	var llama, ollama, studio json.RawMessage
	var asking sync.WaitGroup
	// A server has one of these routes at most, so failures are expected.
	asking.Go(func() { _ = e.get(ctx, root+"/props", &llama) })
	asking.Go(func() { _ = e.get(ctx, root+"/api/ps", &ollama) })
	asking.Go(func() { _ = e.get(ctx, root+"/api/v1/models", &studio) })
	asking.Wait()

	s := Server{
		Window: int(gjson.GetBytes(llama, "default_generation_settings.n_ctx").Int()),
		Slots:  int(gjson.GetBytes(llama, "total_slots").Int()),
	}
	for _, m := range gjson.GetBytes(ollama, "models").Array() {
		if name := m.Get("name").Str; strings.EqualFold(name, e.Model) || strings.EqualFold(name, e.Model+":latest") {
			s.Window = int(m.Get("context_length").Int())
			s.Truncates = true
		}
	}
	for _, m := range gjson.GetBytes(studio, "models").Array() {
		for _, loaded := range m.Get("loaded_instances").Array() {
			if m.Get("key").Str == e.Model || loaded.Get("id").Str == e.Model {
				s.Window = int(loaded.Get("config.context_length").Int())
				s.Slots = int(loaded.Get("config.parallel").Int())
			}
		}
	}
	s.Slots = max(s.Slots, 0)
	if s.Window < minWindow {
		return Server{Slots: s.Slots}
	}
	return s
}

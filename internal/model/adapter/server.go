package adapter

import (
	"context"
	"strings"
	"sync"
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
func Inspect(ctx context.Context, cfg Config) (s Server) {
	cfg.BaseURL = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(cfg.BaseURL, "/"), "/messages"), "/responses")
	e := newEndpoint(cfg, "/chat/completions")
	if path := strings.TrimRight(e.url.Path, "/"); e.invalid != nil || !nearby(e.url.Hostname()) || path != "" && !strings.HasSuffix(e.base, "/v1") {
		return s
	}
	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	type sized struct {
		Window int `json:"context_length"`
	}
	var llama struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Slots int `json:"total_slots"`
	}
	var ollama struct {
		Models []struct {
			Name string
			sized
		}
	}
	var studio struct {
		Models []struct {
			Key       string
			Instances []struct {
				ID     string
				Config struct {
					sized
					Parallel int
				}
			} `json:"loaded_instances"`
		}
	}
	var asking sync.WaitGroup
	for path, answer := range map[string]any{"/props": &llama, "/api/ps": &ollama, "/api/v1/models": &studio} {
		asking.Go(func() { e.get(ctx, strings.TrimSuffix(e.base, "/v1")+path, answer) })
	}
	asking.Wait()

	s = Server{Window: llama.Settings.Window, Slots: llama.Slots}
	for _, m := range ollama.Models {
		if strings.EqualFold(m.Name, e.Model) || strings.EqualFold(m.Name, e.Model+":latest") {
			s.Window, s.Truncates = m.Window, true
		}
	}
	for _, m := range studio.Models {
		for _, loaded := range m.Instances {
			if m.Key == e.Model || loaded.ID == e.Model {
				s.Window, s.Slots = loaded.Config.Window, loaded.Config.Parallel
			}
		}
	}
	if s.Slots = max(s.Slots, 0); s.Window < minWindow {
		s.Window, s.Truncates = 0, false
	}
	return s
}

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

// llamaProps is llama-server's answer to /props.
type llamaProps struct {
	Settings struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Slots int `json:"total_slots"`
}

// ollamaModels is Ollama's answer to /api/ps.
type ollamaModels struct {
	Models []struct {
		Name   string
		Window int `json:"context_length"`
	}
}

// studioModels is LM Studio's answer to /api/v1/models.
type studioModels struct {
	Models []struct {
		Key       string
		Instances []struct {
			ID     string
			Config struct {
				Window   int `json:"context_length"`
				Parallel int
			}
		} `json:"loaded_instances"`
	}
}

// Inspect asks llama-server's, Ollama's and LM Studio's own routes on cfg's host, if that is nearby.
// The last two answer only for a model that is loaded.
func Inspect(ctx context.Context, cfg Config) Server {
	cfg.BaseURL = strings.TrimRight(cfg.BaseURL, "/")
	cfg.BaseURL = strings.TrimSuffix(cfg.BaseURL, "/messages")
	cfg.BaseURL = strings.TrimSuffix(cfg.BaseURL, responsesRoute)
	e := newEndpoint(cfg, "/chat/completions")
	root, endsInV1 := strings.CutSuffix(e.base, "/v1")
	usualPath := endsInV1 || strings.TrimRight(e.url.Path, "/") == ""
	if e.invalid != nil || !nearby(e.url.Hostname()) || !usualPath {
		return Server{}
	}

	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	var (
		llama  llamaProps
		ollama ollamaModels
		studio studioModels
		asking sync.WaitGroup
	)
	// A server has one of these routes at most, so failures are expected.
	asking.Go(func() { _ = e.get(ctx, root+"/props", &llama) })
	asking.Go(func() { _ = e.get(ctx, root+"/api/ps", &ollama) })
	asking.Go(func() { _ = e.get(ctx, root+"/api/v1/models", &studio) })
	asking.Wait()

	s := Server{Window: llama.Settings.Window, Slots: llama.Slots}
	for _, m := range ollama.Models {
		if strings.EqualFold(m.Name, e.Model) || strings.EqualFold(m.Name, e.Model+":latest") {
			s.Window = m.Window
			s.Truncates = true
		}
	}
	for _, m := range studio.Models {
		for _, loaded := range m.Instances {
			if m.Key == e.Model || loaded.ID == e.Model {
				s.Window = loaded.Config.Window
				s.Slots = loaded.Config.Parallel
			}
		}
	}
	s.Slots = max(s.Slots, 0)
	if s.Window < minWindow {
		return Server{Slots: s.Slots}
	}
	return s
}

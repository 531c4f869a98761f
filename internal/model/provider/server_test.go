package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

// serverWith is a scripted server that also has one route of its own.
func serverWith(t *testing.T, path, answer string, script s.Script) (address string, asked *atomic.Int32) {
	asked = new(atomic.Int32)
	model, _ := url.Parse(strings.TrimSuffix(fixture.LaxServer(t, script).URL(), "/v1"))
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(model))
	routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { asked.Add(1); fmt.Fprint(w, answer) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL + "/v1", asked
}

func sized(tokens int) workers.Request {
	return workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "hi"}}, InputTokens: tokens}
}

func TestALocalServersWindowAndSlotsHold(t *testing.T) {
	for path, answer := range map[string]string{
		"/props":         `{"default_generation_settings": {"n_ctx": 4096}, "total_slots": 2}`,
		"/api/v1/models": `{"models": [{"key": "m", "max_context_length": 99999, "loaded_instances": [{"config": {"context_length": 4096, "parallel": 2}}]}]}`,
	} {
		address, asked := serverWith(t, path, answer, func(*s.Request) s.Reply { return s.Say("ok") })
		config := fmt.Sprintf("providers: {x: {base_url: %q}}\nmodels: {x/m: {context: 32000}}", address)
		pool := added(t, poolFor(t, config), "x/m")
		turn := func(ctx context.Context, meter workers.Meter) {
			model := pool.Model([]string{"x/m"}, meter)
			_, err := model.Generate(ctx, sized(10))
			if window := model.Window(ctx); err != nil || window != 4096 {
				t.Errorf("%s: a window of %d, %v", path, window, err)
			}
		}
		turn(t.Context(), nil) // the server is inspected once it has answered
		if admitted := admittedAtOnce(t, 8, turn); admitted != 2 || asked.Load() != 1 {
			t.Errorf("%s: %d requests at once, and asked %d times", path, admitted, asked.Load())
		}
	}
}

// admittedAtOnce has so many agents take a turn, and returns how many requests pass the gate before any is answered.
// A meter, which sits behind the gate, holds them in place of the server: synctest cannot wait for a socket.
func admittedAtOnce(t *testing.T, agents int, turn func(context.Context, workers.Meter)) (admitted int32) {
	synctest.Test(t, func(t *testing.T) {
		var arrived atomic.Int32
		release := make(chan struct{})
		hold := func(workers.Model, workers.Facts) workers.Model {
			return workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) {
				arrived.Add(1)
				<-release
				return workers.Response{}, nil
			})
		}
		var turns sync.WaitGroup
		for range agents {
			turns.Go(func() { turn(t.Context(), hold) })
		}
		synctest.Wait()
		admitted = arrived.Load()
		close(release)
		turns.Wait()
	})
	return admitted
}

func TestOllamasSilentCutIsCaught(t *testing.T) {
	address, _ := serverWith(t, "/api/ps", `{"models": [{"name": "q:latest", "context_length": 4096}]}`, func(*s.Request) s.Reply {
		return s.Reply{Text: "a guess", Usage: &s.Usage{Input: 3500, Output: 2}}
	})
	p := added(t, poolFor(t, "", "OLLAMA_HOST="+address), "ollama/q")
	var told string
	p.Notify = func(text string) { told += text }
	model := p.Model([]string{"ollama/q"}, nil)
	_, err := model.Generate(t.Context(), sized(9000))
	if cut, ok := errors.AsType[*workers.ModelError](err); !ok || cut.Kind != workers.KindOverflow || cut.Window != 4096 {
		t.Fatalf("got %v", err)
	}
	fixture.Contains(t, err.Error(), "OLLAMA_CONTEXT_LENGTH")
	fixture.Contains(t, told, "only 4096 tokens")
	if _, err := model.Generate(t.Context(), sized(4500)); err != nil {
		t.Errorf("a prompt that fitted: %v", err)
	}
}

func TestOpenRoutersPricesComeFromItsList(t *testing.T) {
	address, _ := serverWith(t, "/v1/models", `{"data": [{"id": "a/b", "pricing": {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000002"}},
		{"id": "auto", "pricing": {"prompt": "-1", "completion": "-1"}}]}`, nil)
	p := added(t, poolFor(t, fmt.Sprintf("providers: {openrouter: {base_url: %q}}", address), "OPENROUTER_API_KEY=k"), "openrouter/a/b", "openrouter/auto")
	if got := fmt.Sprint(p.Price(t.Context(), "openrouter/a/b"), p.Price(t.Context(), "openrouter/auto")); got != "&{2 0.2 2 10} <nil>" {
		t.Errorf("got %s", got)
	}
}

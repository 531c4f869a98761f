package adapter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/workers"
)

// ollamaPort gives Ollama away when it is named only by its address.
const ollamaPort = "11434"

// sampling remembers the temperature and top_p of a model at Ollama, whose /v1 sets both to 1 unless they are sent.
type sampling struct {
	mu      sync.Mutex
	settled map[string]float64 // nil until the server has answered
}

// addSampling gives a request to Ollama the model's own values, where neither the agent nor the provider's body has one.
func (c *Chat) addSampling(ctx context.Context, fields map[string]any) {
	if c.invalid != nil || (!c.Quirks.OllamaSampling && c.url.Port() != ollamaPort) {
		return
	}
	for name, value := range c.ownSampling(ctx) {
		_, inRequest := fields[name]
		_, inBody := c.Body[name]
		refused := name == "temperature" && c.Quirks.NoTemperature
		if !inRequest && !inBody && !refused {
			fields[name] = value
		}
	}
}

// ownSampling returns the values in the model's Modelfile, or else those that Ollama's own API would use.
func (c *Chat) ownSampling(ctx context.Context) map[string]float64 {
	c.sampling.mu.Lock()
	defer c.sampling.mu.Unlock()
	if c.sampling.settled != nil {
		return c.sampling.settled
	}
	values := map[string]float64{"temperature": 0.8, "top_p": 0.9}
	parameters, err := c.showParameters(ctx)
	for line := range strings.Lines(parameters) {
		name, number, _ := strings.Cut(line, " ")
		value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if _, wanted := values[name]; wanted && err == nil && value >= 0 && !math.IsInf(value, 0) {
			values[name] = value
		}
	}
	fault, failed := errors.AsType[*workers.ModelError](err)
	if err == nil || errors.Is(err, errNoList) || (failed && fault.Kind != workers.KindUnavailable) { // a server that is still starting is asked again
		c.sampling.settled = values
	}
	return values
}

// showParameters returns the parameters of the model's Modelfile, one on each line.
func (c *Chat) showParameters(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	body := bytes.NewReader(encode(map[string]string{"model": c.Model}))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.base, "/v1")+"/api/show", body)
	if err != nil {
		return "", err
	}
	req.Close = true // it is asked once, and the request that follows should not meet a closing connection
	req.Header.Set("Content-Type", "application/json")
	if c.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key)
	}
	resp, err := modelsClient{c.endpoint}.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var shown struct{ Parameters string }
	err = json.NewDecoder(resp.Body).Decode(&shown)
	return shown.Parameters, err
}

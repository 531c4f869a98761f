package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// listPage is the most models that Anthropic lists at once, and maxListed ends a list whose pages never do.
const listPage, maxListed = 1000, 20000

var errNoList = errors.New("the server has no list of models")

// List returns the ids of the models that cfg's server offers under the protocol api.
// A server without a route for that offers none, which is no error.
func List(ctx context.Context, api string, cfg Config) ([]string, error) {
	e := newEndpoint(cfg, chatRoute)
	list := e.list
	if api == configs.APIAnthropic {
		m := NewMessages(cfg)
		e = m.endpoint
		list = m.list
	}
	if e.invalid != nil {
		return nil, e.invalid
	}
	ids, err := list(ctx)
	if err != nil && !errors.Is(err, errNoList) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		x := exchange{endpoint: e}
		return nil, x.explain(ctx, err)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func (m *Messages) list(ctx context.Context) (ids []string, err error) {
	service := anthropic.NewModelService(m.options(modelsClient{m.endpoint})...)
	pages := service.ListAutoPaging(ctx, anthropic.ModelListParams{Limit: param.NewOpt[int64](listPage)})
	for len(ids) < maxListed && pages.Next() {
		ids = append(ids, pages.Current().ID)
	}
	return ids, pages.Err()
}

func (e *endpoint) list(ctx context.Context) (ids []string, err error) {
	route := "/models"
	if strings.Trim(e.url.Path, "/") == "" {
		route = "/v1/models"
	}
	var list struct{ Data []struct{ ID string } }
	if err := e.get(ctx, e.base+route, &list); err != nil {
		return nil, err
	}
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	return ids, nil
}

// get decodes a server's JSON about its models into v. After an error, v holds whatever did fit.
func (e *endpoint) get(ctx context.Context, address string, v any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if e.Key != "" {
		req.Header.Set("Authorization", "Bearer "+e.Key)
	}
	resp, err := modelsClient{e}.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if json.NewDecoder(resp.Body).Decode(v) != nil {
		return failure(workers.KindRefused, "%s did not answer with a list of models; check the base URL", e.base)
	}
	return nil
}

// modelsClient sends requests about models.
type modelsClient struct{ *endpoint }

// Do is the SDK's hook. Any status but 200 becomes errNoList or a [*workers.ModelError].
func (c modelsClient) Do(req *http.Request) (*http.Response, error) {
	query := req.URL.RawQuery
	c.identify(req)
	if query != "" && req.URL.RawQuery != query { // keep the page beside the configured query
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+query, "&")
	}
	resp, err := c.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
		return resp, nil
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return nil, errNoList
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough without it
	return nil, c.classify(resp.StatusCode, resp.Header, text)
}

package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/muster/muster/internal/text"
)

// cloudRoutes capture the model in the path at which each cloud streams Claude's replies.
var cloudRoutes = map[string]func() *regexp.Regexp{
	"bedrock": text.Regexp(`^/model/(.+)/invoke-with-response-stream$`),
	"vertex":  text.Regexp(`^/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(.+):streamRawPredict$`),
}

// serveCloud is [Server.serve] behind the front that Bedrock or Vertex puts before Claude, if the provider is one of them.
func (s *Server) serveCloud(w http.ResponseWriter, hr *http.Request) {
	route := cloudRoutes[s.dialect.name]
	if route == nil || hr.Method == http.MethodGet {
		s.serve(w, hr)
		return
	}
	if err := fromCloud(s.dialect.name, route().FindStringSubmatch(hr.URL.Path), hr); err != nil {
		s.addViolation(err.Error())
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.dialect.name == "bedrock" {
		w = &bedrockWriter{ResponseWriter: w}
	}
	s.serve(w, hr)
}

// fromCloud checks a request to a cloud, and turns it into the one that Anthropic would get.
func fromCloud(cloud string, route []string, hr *http.Request) error {
	var body object
	if err := json.NewDecoder(hr.Body).Decode(&body); err != nil {
		return err
	}
	switch {
	case route == nil:
		return errors.New("no such endpoint: " + hr.URL.Path)
	case body.text("anthropic_version") == "":
		return errors.New("anthropic_version: Field required")
	case body.has("model"), body.has("stream") != (cloud == "vertex"):
		return errors.New("model, stream: the route gives the model, and at Bedrock says whether to stream")
	case cloud == "bedrock" && hr.Header.Get("Anthropic-Beta") != "":
		return errors.New("anthropic-beta: betas belong in the body")
	}
	if strings.HasPrefix(hr.Header.Get(bearer), "AWS4-HMAC-SHA256 ") {
		hr.Header.Set("X-Api-Key", "signed")
	}
	hr.Header.Set("Anthropic-Version", body.text("anthropic_version"))
	delete(body, "anthropic_version")
	delete(body, "anthropic_beta")
	model := route[1]
	body["model"] = quote(model[max(0, strings.Index(model, "claude-")):])
	body["stream"] = json.RawMessage("true")
	data, err := json.Marshal(body)
	hr.Body = io.NopCloser(bytes.NewReader(data))
	hr.URL.Path = "/v1/messages"
	return err
}

// bedrockWriter puts each event of a stream, which must come in one write, in one of AWS's binary frames.
type bedrockWriter struct {
	http.ResponseWriter
	failed bool
}

func (w *bedrockWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *bedrockWriter) WriteHeader(status int) {
	w.failed = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *bedrockWriter) Write(event []byte) (int, error) {
	if w.failed {
		return w.ResponseWriter.Write(event)
	}
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	name, data, _ := bytes.Cut(bytes.TrimSpace(event), []byte("\ndata: "))
	var frame eventstream.Message
	if string(name) == "event: error" {
		var failure object
		_ = json.Unmarshal(data, &failure) // the server wrote it
		frame.Headers.Set(":message-type", eventstream.StringValue("exception"))
		frame.Headers.Set(":exception-type", eventstream.StringValue("modelStreamErrorException"))
		frame.Payload = failure["error"]
	} else {
		frame.Headers.Set(":message-type", eventstream.StringValue("event"))
		frame.Headers.Set(":event-type", eventstream.StringValue("chunk"))
		frame.Payload, _ = json.Marshal(map[string][]byte{"bytes": data}) // bytes always marshal
	}
	return len(event), eventstream.NewEncoder().Encode(w.ResponseWriter, frame)
}

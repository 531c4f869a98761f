package tracing

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/muster/muster/configs"
)

// The standard's defaults.
const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = "10000" // milliseconds
)

// settings are what the OTEL_* variables say. The SDK reads some of them too, but only from the
// process's environment. It also ignores a bad value, and says so only in a process-wide log.
type settings struct {
	endpoint *url.URL
	headers  []attribute.KeyValue
	json     bool // the protocol is http/json, not http/protobuf
	gzip     bool
	timeout  time.Duration // of one request; 0 is none
	tls      *tls.Config

	content  bool // spans carry prompts, arguments and results
	resource *resource.Resource
	sampler  sdktrace.Sampler
	parent   propagation.MapCarrier // the caller's span, if any
}

type environment configs.Env

func (e environment) get(name string) string { return strings.TrimSpace(configs.Env(e).Get(name)) }

// otlp returns an exporter's variable: the one for traces, or else the one for all signals.
func (e environment) otlp(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if e.get(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, e.get(name)
}

// readSettings returns nil if env asks for no traces. Its errors quote no value that may hold a key.
func readSettings(env environment) (*settings, error) {
	if wanted, err := env.wantsTraces(); !wanted {
		return nil, err
	}
	capture := strings.ToLower(env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	s := &settings{
		content: capture == "true" || capture == "span_only" || capture == "span_and_event",
		parent:  propagation.MapCarrier{"traceparent": env.get("TRACEPARENT"), "tracestate": env.get("TRACESTATE")},
	}
	readers := []func(environment) error{
		s.readProtocol, s.readCompression, s.readEndpoint, s.readTimeout,
		s.readHeaders, s.readResource, s.readSampler, s.readTLS,
	}
	for _, read := range readers {
		if err := read(env); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (e environment) wantsTraces() (bool, error) {
	exporters := strings.ToLower(strings.ReplaceAll(e.get("OTEL_TRACES_EXPORTER"), " ", ""))
	_, endpoint := e.otlp("ENDPOINT")
	switch {
	case strings.EqualFold(e.get("OTEL_SDK_DISABLED"), "true"), exporters == "none":
		return false, nil
	case exporters == "":
		return endpoint != "", nil
	case !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporters)
	}
	return true, nil
}

func (s *settings) readProtocol(env environment) error {
	name, value := env.otlp("PROTOCOL")
	switch strings.ToLower(value) {
	case "", "http/protobuf":
	case "http/json":
		s.json = true
	default:
		return fmt.Errorf("%s is %q; use http/protobuf or http/json, with the collector's HTTP port, usually 4318", name, value)
	}
	return nil
}

func (s *settings) readCompression(env environment) error {
	name, value := env.otlp("COMPRESSION")
	switch strings.ToLower(value) {
	case "", "none":
	case "gzip":
		s.gzip = true
	default:
		return fmt.Errorf("%s is %q; use gzip or none", name, value)
	}
	return nil
}

func (s *settings) readEndpoint(env environment) error {
	name, value := env.otlp("ENDPOINT")
	u, err := url.Parse(cmp.Or(value, defaultEndpoint))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s must be a URL such as %s", name, defaultEndpoint)
	}
	if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		u.Path = strings.TrimSuffix(u.Path, "/") + "/v1/traces"
		u.RawPath = ""
	}
	s.endpoint = u
	return nil
}

func (s *settings) readTimeout(env environment) error {
	name, value := env.otlp("TIMEOUT")
	ms, err := strconv.ParseUint(cmp.Or(value, defaultTimeout), 10, 31)
	if err != nil {
		return fmt.Errorf("%s is %q; use a number of milliseconds", name, value)
	}
	s.timeout = time.Duration(ms) * time.Millisecond
	return nil
}

func (s *settings) readHeaders(env environment) (err error) {
	s.headers, err = parsePairs(env.otlp("HEADERS"))
	return err
}

func (s *settings) readResource(env environment) error {
	const name = "OTEL_RESOURCE_ATTRIBUTES"
	pairs, err := parsePairs(name, env.get(name))
	if err != nil {
		return err
	}
	// Of two attributes with the same key, the later one counts.
	attrs := append([]attribute.KeyValue{attribute.String("service.name", "muster")}, pairs...)
	if service := env.get("OTEL_SERVICE_NAME"); service != "" {
		attrs = append(attrs, attribute.String("service.name", service))
	}
	s.resource, err = resource.New(context.Background(), resource.WithTelemetrySDK(), resource.WithAttributes(attrs...))
	return err
}

// parsePairs reads the variable name, whose value is key=value,key=value with percent-encoded values.
func parsePairs(name, list string) ([]attribute.KeyValue, error) {
	var pairs []attribute.KeyValue
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		key, raw, found := strings.Cut(entry, "=")
		value, err := url.PathUnescape(strings.TrimSpace(raw))
		key = strings.TrimSpace(key)
		validKey := key != "" && !strings.ContainsAny(key, " :\r\n")
		validValue := err == nil && !strings.ContainsAny(value, "\r\n")
		if !found || !validKey || !validValue {
			return nil, fmt.Errorf("entry %d of %s must be key=value on one line, with the value percent-encoded", i+1, name)
		}
		pairs = append(pairs, attribute.String(key, value))
	}
	return pairs, nil
}

func (s *settings) readSampler(env environment) error {
	const name, argName = "OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"
	value := strings.ToLower(cmp.Or(env.get(name), "parentbased_always_on"))
	kind, parentBased := strings.CutPrefix(value, "parentbased_")
	switch kind {
	case "always_on":
		s.sampler = sdktrace.AlwaysSample()
	case "always_off":
		s.sampler = sdktrace.NeverSample()
	case "traceidratio":
		share, err := strconv.ParseFloat(cmp.Or(env.get(argName), "1"), 64)
		inRange := share >= 0 && share <= 1 // false for NaN
		if err != nil || !inRange {
			return fmt.Errorf("%s is %q; use a number from 0 to 1", argName, env.get(argName))
		}
		s.sampler = sdktrace.TraceIDRatioBased(share)
	default:
		return fmt.Errorf("%s is %q; use always_on, always_off or traceidratio, each with or without parentbased_ in front", name, env.get(name))
	}
	if parentBased {
		s.sampler = sdktrace.ParentBased(s.sampler)
	}
	return nil
}

func (s *settings) readTLS(env environment) error {
	s.tls = &tls.Config{}
	if name, file := env.otlp("CERTIFICATE"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.tls.RootCAs = x509.NewCertPool()
		if !s.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no PEM certificate", name, file)
		}
	}
	certName, cert := env.otlp("CLIENT_CERTIFICATE")
	keyName, key := env.otlp("CLIENT_KEY")
	if cert != "" || key != "" {
		own, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("%s and %s must name a PEM certificate and its key: %w", certName, keyName, err)
		}
		s.tls.Certificates = []tls.Certificate{own}
	}
	return nil
}

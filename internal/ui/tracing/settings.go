package tracing

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The standard's defaults.
const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second
)

// settings are what the OTEL_* variables say.
type settings struct {
	endpoint                *url.URL
	json, gzip, content     bool
	headers, resource       []pair
	timeout                 time.Duration // of one request; 0 is none
	tls                     *tls.Config
	sampler                 sdktrace.Sampler
	traceParent, traceState string
}

type pair struct{ key, value string }

type environment []string

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// otlp returns an exporter's variable: the one for traces, or else the one for all signals.
func (e environment) otlp(suffix string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; e.get(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, e.get(name)
}

// readSettings returns nil if env asks for no traces. Its errors quote no value that may hold a key.
func readSettings(env environment) (*settings, error) {
	if env == nil {
		env = os.Environ()
	}
	if wanted, err := env.wanted(); !wanted {
		return nil, err
	}
	capture := strings.ToLower(env.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	s := &settings{
		content:     capture == "true" || capture == "span_only" || capture == "span_and_event",
		traceParent: env.get("TRACEPARENT"), traceState: env.get("TRACESTATE"),
	}
	for _, read := range []func(environment) error{s.readEncoding, s.readEndpoint, s.readLists, s.readSampler, s.readTLS} {
		if err := read(env); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (e environment) wanted() (bool, error) {
	exporters := strings.ToLower(strings.ReplaceAll(e.get("OTEL_TRACES_EXPORTER"), " ", ""))
	switch _, endpoint := e.otlp("ENDPOINT"); {
	case strings.EqualFold(e.get("OTEL_SDK_DISABLED"), "true"), exporters == "none":
		return false, nil
	case exporters == "":
		return endpoint != "", nil
	case !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporters)
	}
	return true, nil
}

func (s *settings) readEncoding(env environment) error {
	switch name, value := env.otlp("PROTOCOL"); strings.ToLower(value) {
	case "", "http/protobuf":
	case "http/json":
		s.json = true
	default:
		return fmt.Errorf("%s is %q; use http/protobuf or http/json, with the collector's HTTP port, usually 4318", name, value)
	}
	switch name, value := env.otlp("COMPRESSION"); strings.ToLower(value) {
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
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%s must be a URL such as %s", name, defaultEndpoint)
	}
	if !strings.Contains(name, "_TRACES_") {
		u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/")+"/v1/traces", ""
	}
	s.endpoint, s.timeout = u, defaultTimeout
	if name, value := env.otlp("TIMEOUT"); value != "" {
		ms, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return fmt.Errorf("%s is %q; use a number of milliseconds", name, value)
		}
		s.timeout = time.Duration(ms) * time.Millisecond
	}
	return nil
}

func (s *settings) readLists(env environment) (err error) {
	if s.headers, err = parsePairs(env.otlp("HEADERS")); err != nil {
		return err
	}
	const attributes = "OTEL_RESOURCE_ATTRIBUTES"
	s.resource, err = parsePairs(attributes, env.get(attributes))
	if service := env.get("OTEL_SERVICE_NAME"); service != "" {
		s.resource = append(s.resource, pair{"service.name", service})
	}
	return err
}

// parsePairs reads the variable name, whose value is key=value,key=value with percent-encoded values.
func parsePairs(name, list string) ([]pair, error) {
	var pairs []pair
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		key, raw, found := strings.Cut(entry, "=")
		value, err := url.PathUnescape(strings.TrimSpace(raw))
		key = strings.TrimSpace(key)
		if !found || err != nil || key == "" || strings.ContainsAny(key, " :\r\n") || strings.ContainsAny(value, "\r\n") {
			return nil, fmt.Errorf("entry %d of %s must be key=value on one line, with the value percent-encoded", i+1, name)
		}
		pairs = append(pairs, pair{key, value})
	}
	return pairs, nil
}

// readSampler does not leave these to the SDK, which would sample everything after a slip, and say so in a log of its own.
func (s *settings) readSampler(env environment) error {
	const name, argName = "OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"
	kind, inherits := strings.CutPrefix(strings.ToLower(cmp.Or(env.get(name), "parentbased_always_on")), "parentbased_")
	switch kind {
	case "always_on":
		s.sampler = sdktrace.AlwaysSample()
	case "always_off":
		s.sampler = sdktrace.NeverSample()
	case "traceidratio":
		share, err := strconv.ParseFloat(cmp.Or(env.get(argName), "1"), 64)
		if err != nil || !(share >= 0 && share <= 1) {
			return fmt.Errorf("%s is %q; use a number from 0 to 1", argName, env.get(argName))
		}
		s.sampler = sdktrace.TraceIDRatioBased(share)
	default:
		return fmt.Errorf("%s is %q; use always_on, always_off or traceidratio, each with or without parentbased_ in front", name, env.get(name))
	}
	if inherits {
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
		if s.tls.RootCAs = x509.NewCertPool(); !s.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no PEM certificate", name, file)
		}
	}
	certName, cert := env.otlp("CLIENT_CERTIFICATE")
	if keyName, key := env.otlp("CLIENT_KEY"); cert != "" || key != "" {
		own, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("%s and %s must name a PEM certificate and its key: %w", certName, keyName, err)
		}
		s.tls.Certificates = []tls.Certificate{own}
	}
	return nil
}

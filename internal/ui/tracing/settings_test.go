package tracing

import (
	"strings"
	"testing"
)

func TestSamplersAreFollowedOrRefused(t *testing.T) {
	for setting, want := range map[[2]string]string{
		{"", ""}:                             "ParentBased{root:AlwaysOnSampler,",
		{"ALWAYS_OFF", "unused"}:             "AlwaysOffSampler",
		{"parentbased_traceidratio", "0.25"}: "ParentBased{root:TraceIDRatioBased{0.25},",
		{"traceidratio", "25%"}:              `OTEL_TRACES_SAMPLER_ARG is "25%"; use a number from 0 to 1`,
		{"traceidratio", "NaN"}:              `OTEL_TRACES_SAMPLER_ARG is "NaN"`,
		{"xray", ""}:                         `OTEL_TRACES_SAMPLER is "xray"; use always_on`,
	} {
		s, err := readSettings(environment{"OTEL_TRACES_EXPORTER=otlp", "OTEL_TRACES_SAMPLER=" + setting[0], "OTEL_TRACES_SAMPLER_ARG=" + setting[1]})
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = s.sampler.Description()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", setting, got, want)
		}
	}
}

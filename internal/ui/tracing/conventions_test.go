package tracing

import (
	"testing"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
)

func TestProvidersHaveTheConventionsNames(t *testing.T) {
	for _, c := range []struct {
		name, model string
		provider    attribute.KeyValue
	}{
		{"azure/mine", "mine", semconv.GenAIProviderNameAzureAIOpenAI},
		{"bedrock/us.anthropic.c", "us.anthropic.c", semconv.GenAIProviderNameAWSBedrock},
		{"vertex/c@1", "c@1", semconv.GenAIProviderNameGCPVertexAI},
		{"xai/g", "g", semconv.GenAIProviderNameXAI},
		{"claude-sonnet-5-5", "claude-sonnet-5-5", semconv.GenAIProviderNameAnthropic},
		{"gemini-3.8-flash", "gemini-3.8-flash", semconv.GenAIProviderNameGCPGemini},
		{"m", "m", semconv.GenAIProviderNameOpenAI},
		{"corp/m", "corp/m", keyProvider.String("corp")},
	} {
		provider, model := splitModel(c.name)
		if keyProvider.String(provider) != c.provider || model != c.model {
			t.Errorf("%s is %s at %s", c.name, model, provider)
		}
	}
}

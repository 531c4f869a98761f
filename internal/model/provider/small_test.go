package provider

import "testing"

func TestIsSmall(t *testing.T) {
	for name, want := range map[string]bool{
		"SmolLM3-3B":                         true,
		"ollama/qwen2.5-coder:7b":            true,
		"local/o/SmolLM2-135M-Instruct:Q8_0": true,
		"gemma-3n-E4B-it":                    true,
		"Qwen3-Coder-30B-A3B":                false,
		"mixtral-8x7b":                       false,
		"Qwen2.5-14B-Instruct-1M":            false,
		"local//models/3b/llama-70b.gguf":    false,
		"devstral":                           false,
	} {
		if got := isSmall(name); got != want {
			t.Errorf("isSmall(%q) = %v", name, got)
		}
	}
}

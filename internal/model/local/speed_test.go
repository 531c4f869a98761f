package local

import (
	"strings"
	"testing"
)

const plainBuild = "system_info: n_threads = 2 / 2 | CPU : SSE3 = 1 | LLAMAFILE = 1 | OPENMP = 1 | REPACK = 1 |"

func TestSlowBuild(t *testing.T) {
	for _, c := range []struct {
		name, log, feature string
		slow               bool
	}{
		{"no vector instructions", plainBuild, "AVX2", true},
		{"only older ones", "system_info: | CPU : SSE3 = 1 | AVX = 1 |", "AVX2", true},
		{"the processor's own", "system_info: | CPU : AVX = 1 | AVX2 = 1 |", "AVX2", false},
		{"a graphics card does the work", "system_info: | CUDA : ARCHS = 890 | CPU : SSE3 = 1 |", "AVX2", false},
		{"the processor has none", plainBuild, "", false},
		{"the log does not say", "loading model", "AVX2", false},
	} {
		advice := slowBuild("llama-server", "starting\n"+c.log+"\nready\n", c.feature)
		if (advice != "") != c.slow {
			t.Errorf("%s: advice %q", c.name, advice)
		}
	}
}

func TestStartSaysHowToGetAFastServer(t *testing.T) {
	if vectorFeature() == "" {
		t.Skip("this processor has no vector instructions to miss")
	}
	var progress strings.Builder
	o := options(t, "GGUF plain")
	o.Progress = &progress
	s, err := Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	for _, want := range []string{vectorFeature(), "build-llama-server.sh"} {
		if !strings.Contains(progress.String(), want) {
			t.Errorf("no %q in %q", want, &progress)
		}
	}
}

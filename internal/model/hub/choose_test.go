package hub

import (
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	for _, tt := range []struct{ name, files, quant, want, err string }{
		{name: "preferred", files: "m-Q8_0.gguf m-Q4_K_M.gguf m-Q2_K.gguf", want: "m-Q4_K_M.gguf"},
		{name: "grows first", files: "m.q2_k.gguf m.q8_0.gguf m.f16.gguf", want: "m.q8_0.gguf"},
		{name: "only one", files: "README.md model.gguf", want: "model.gguf"},
		{name: "not a projector", files: "mmproj-Q4_K_M.gguf imatrix.gguf m.gguf", want: "m.gguf"},
		{name: "plain build", files: "m-long-Q4_K_M.gguf m-Q4_K_M.gguf", want: "m-Q4_K_M.gguf"},
		{name: "whole word", files: "m-Q2_K_L.gguf model-Q2_K.gguf", quant: "Q2_K", want: "model-Q2_K.gguf"},
		{name: "F16 is not BF16", files: "m-BF16.gguf", quant: "F16", err: `no F16 model; end the name with :QUANT to choose one of ["m-BF16"]`},
		{name: "split", files: "Q4_0/m-00002-of-00002.gguf Q4_0/m-00001-of-00002.gguf m-F16.gguf", want: "Q4_0/m-00001-of-00002.gguf Q4_0/m-00002-of-00002.gguf"},
		{name: "whole and split", files: "m-00001-of-00002.gguf m-00002-of-00002.gguf m.gguf", want: "m.gguf"},
		{name: "missing part", files: "m-00001-of-00002.gguf", err: "one of 2 parts"},
		{name: "nothing sensible", files: "m-Q2_K.gguf m-IQ1_S.gguf", err: ":QUANT"},
		{name: "no GGUF", files: "model.safetensors", err: "no GGUF model"},
		{name: "parent", files: "../../m.gguf", err: "unsafe"},
		{name: "absolute", files: "/m.gguf", err: "unsafe"},
		{name: "backslash", files: `..\m.gguf`, err: "unsafe"},
		{name: "terminal escape", files: "\x1b[2Jm.gguf", err: "unsafe"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var files []file
			for path := range strings.FieldsSeq(tt.files) {
				files = append(files, entry(path, weights))
			}
			m, err := choose(files, tt.quant)
			if tt.err != "" {
				wantError(t, err, tt.err)
				return
			}
			var got []string
			for _, f := range m {
				got = append(got, f.Path)
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("choose = %q, %v; want %s", got, err, tt.want)
			}
		})
	}
}

func TestChooseNeedsADigest(t *testing.T) {
	f := entry(modelFile, weights)
	f.LFS.SHA256 = strings.Repeat("*", 64)
	_, err := choose([]file{f}, "")
	wantError(t, err, "no SHA-256", "HF_TOKEN")
}

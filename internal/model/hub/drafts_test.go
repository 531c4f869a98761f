package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDraftsAreNotChosen(t *testing.T) {
	for _, tt := range []struct{ files, quant, want string }{
		{"mtp-m-Q4_K_M.gguf the-model-Q8_0.gguf", "", "the-model-Q8_0.gguf"},
		{"eagle3-m-Q4_K_M.gguf the-long-model-Q4_K_M.gguf", "", "the-long-model-Q4_K_M.gguf"},
		{"dflash-m-Q8_0.gguf the-long-model-Q8_0.gguf", "Q8_0", "the-long-model-Q8_0.gguf"},
		{"extra/DSpark-m-Q4_0.gguf model.gguf", "", "model.gguf"},
		{"MTP/m-Q4_0.gguf m-mtp-Q4_K_M.gguf m-Q4_K_S-MTP.gguf m-F16.gguf", "", "m-F16.gguf"},
		{"mtp-m-Q4_K_M.gguf m-MTP-Q8_0.gguf", "", "m-MTP-Q8_0.gguf"},
		{"smtp-Q4_K_M.gguf other-Q8_0.gguf", "", "smtp-Q4_K_M.gguf"},
		{"mtp-m-Q4_0.gguf m-Q8_0.gguf", "Q4_0", `no Q4_0 model; end the name with :QUANT to choose one of ["m-Q8_0"]`},
		{"mtp-m-Q4_0.gguf", "", "the repository has only draft models"},
	} {
		var files []file
		for path := range strings.FieldsSeq(tt.files) {
			files = append(files, entry(path, weights))
		}
		m, err := choose(files, tt.quant)
		if err != nil {
			wantError(t, err, tt.want)
		} else if m[0].Path != tt.want {
			t.Errorf("of %s: chose %s, want %s", tt.files, m[0].Path, tt.want)
		}
	}
}

func TestACachedDraftIsReplaced(t *testing.T) {
	_, c := newFakeHub(t)
	cache := c.cache(testRef.repo)
	draft := model{entry("mtp-m-Q4_K_M.gguf", "draft")}
	path := cache.path(draft, draft[0])
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("draft"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := cache.record("", draft); err != nil {
		t.Fatal(err)
	}
	mustFetch(t, c, testRef, weights)
}

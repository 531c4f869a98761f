// Package sampletest gives tests a collection of public agent and skill files. The files belong to
// their authors, so the repository does not hold them.
package sampletest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

const variable = "MUSTER_TEST_SAMPLES"

// Sample is one entry of the collection's expected.json.
type Sample struct {
	// Path is relative to the collection's folder, and has slashes.
	Path string `json:"path"`
	// Kind is "agent" or "skill".
	Kind string `json:"kind"`
	// DescriptionPrefix is how the file's description starts.
	DescriptionPrefix string `json:"description_prefix"`
}

// Load returns the folder that MUSTER_TEST_SAMPLES names, and its samples. It skips the test if the
// variable is not set, and fails it if the folder holds no list of samples.
func Load(t testing.TB) (dir string, samples []Sample) {
	t.Helper()
	dir = os.Getenv(variable)
	if dir == "" {
		t.Skipf("this test reads public agent and skill files, which are not in the repository; set %s to the absolute path "+
			`of a folder with agents/, skills/ and an expected.json such as [{"path": "agents/a.md", "kind": "agent", "description_prefix": "Reviews"}]`,
			variable)
	}
	data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	if err := json.Unmarshal(data, &samples); err != nil {
		t.Fatalf("%s: expected.json: %v", variable, err)
	}
	return dir, samples
}

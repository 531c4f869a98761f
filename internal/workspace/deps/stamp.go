package deps

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/wholefile"
)

// stamp records what a slot was given.
type stamp struct {
	file string

	Version int
	Copies  map[string]record
	// Setup is the key with which setup last succeeded, while its work stands.
	Setup string
	// Downloaded is the key with which setup last succeeded without the network.
	Downloaded string `json:",omitempty"`
	// Made holds the ignored files and folders that setup created.
	Made map[string]record
}

// A record describes an ignored file or folder that a slot keeps.
type record struct {
	// Source is a digest of the user's side at the time of a copy.
	Source string `json:",omitempty"`
	// Fingerprint is that of the slot's side as it was handed over.
	Fingerprint string `json:"Sign"`
	// Setup is the key of the setup that made or altered it, if one did.
	Setup string `json:",omitempty"`
	// Tree is the id of the files that setup built it from, if it is a product of those.
	Tree string `json:",omitempty"`
}

// stampVersion rises when an older stamp must not be trusted.
const stampVersion = 2

// loadStamp returns an empty stamp if there is none to read, which costs only a fresh copy.
func loadStamp(state string) *stamp {
	s := &stamp{file: filepath.Join(state, "deps.json"), Version: stampVersion, Copies: map[string]record{}, Made: map[string]record{}}
	var saved stamp
	if data, err := os.ReadFile(s.file); err == nil && json.Unmarshal(data, &saved) == nil && saved.Version == stampVersion {
		s.Setup = saved.Setup
		s.Downloaded = saved.Downloaded
		maps.Copy(s.Copies, saved.Copies)
		maps.Copy(s.Made, saved.Made)
	}
	return s
}

// Provided returns the files and folders that the last [Provisioner.Provide] has given the slot whose stamps are in state.
func Provided(state string) []string { return loadStamp(state).names() }

func (s *stamp) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(s.Copies)), maps.Keys(s.Made))
}

// Forget says that something else is about to install packages in the slot whose stamps are in state.
// The next [Provisioner.Provide] then installs again.
func Forget(state string) error {
	s := loadStamp(state)
	s.Setup = ""
	return s.save()
}

func (s *stamp) save() error {
	data, _ := json.Marshal(s) // it holds only texts
	err := os.MkdirAll(filepath.Dir(s.file), 0o700)
	if err == nil {
		// A stamp that is lost costs only a fresh copy.
		err = wholefile.Options{NoSync: true}.WriteBytes(s.file, data)
	}
	if err != nil {
		return fmt.Errorf("record the workspace's dependencies: %w", err)
	}
	return nil
}

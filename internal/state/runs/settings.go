package runs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/files/wholefile"
)

const (
	settingsFile = "settings.json"
	// version is that of each file that this package keeps in a run's folder.
	version = 1
)

// Settings are the choices that hold for a run through all its resumes. They hold no key.
type Settings struct {
	Version int `json:"version"`
	// State is the state folder in which the run last worked.
	State    string  `json:"state,omitempty"`
	Agent    string  `json:"agent"`
	Skills   []Skill `json:"skills,omitempty"`
	Branch   string  `json:"branch,omitempty"`
	Patch    string  `json:"patch,omitempty"`
	Onto     string  `json:"onto,omitempty"`
	Commit   bool    `json:"commit,omitempty"`
	ReadOnly bool    `json:"read_only,omitempty"`
	Yes      bool    `json:"yes,omitempty"`
	Chat     bool    `json:"chat,omitempty"`
	// Publish is that of a batch.
	Publish Publication `json:"publish,omitzero"`
	// ConfigFile is the path given as --config, and Trusted has the ids of the project's settings that were trusted.
	ConfigFile string   `json:"config_file,omitempty"`
	Trusted    []string `json:"trusted,omitempty"`

	// Model is the default one. BaseURL is left out, and SecretURL set, if it held a key.
	Model     string        `json:"model"`
	BaseURL   string        `json:"base_url,omitempty"`
	SecretURL bool          `json:"secret_url,omitempty"`
	Parallel  int           `json:"parallel"`
	Tokens    int           `json:"tokens"`
	Cost      float64       `json:"cost"`
	Time      time.Duration `json:"time_ns"`
	Review    string        `json:"review,omitempty"`
	// Flags gives the flag that set each of those, by configuration key.
	Flags map[string]string `json:"flags,omitempty"`

	Verify    Verify    `json:"verify"`
	Workspace Workspace `json:"workspace"`
	// Check is a digest of all the settings that a verdict depends on.
	Check string `json:"check,omitempty"`
}

// Skill is one that the user named.
type Skill struct {
	Name string `json:"name"`
	Args string `json:"args,omitempty"`
}

// Verify is the run's check.
type Verify struct {
	Command string `json:"command"`
	// Detected is the command that muster found, if none was given.
	Detected string        `json:"detected,omitempty"`
	When     string        `json:"when"`
	Timeout  time.Duration `json:"timeout_ns"`
	Always   bool          `json:"always,omitempty"`
}

// Workspace is where the run's writers work.
type Workspace struct {
	Mode  string   `json:"mode"`
	Setup string   `json:"setup,omitempty"`
	Copy  []string `json:"copy"`
}

// Settings reads the run's settings.
func (r Run) Settings() (s Settings, err error) {
	if err := r.Load(settingsFile, &s, &s.Version); err != nil {
		return s, fmt.Errorf("run %s cannot be resumed: %w", r.ID, err)
	}
	return s, nil
}

// SaveSettings replaces the run's settings. The caller holds the run.
func (r Run) SaveSettings(s Settings) error {
	s.Version = version
	return r.save(settingsFile, s)
}

// Load decodes one of the run's files into v, and refuses one of a newer format.
// found points to v's version field.
func (r Run) Load(name string, v any, found *int) error {
	path := filepath.Join(r.Dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, v)
	// The version comes first, since a newer format may well fail to decode.
	if *found > version {
		return fmt.Errorf("%s has format version %d, and this muster reads up to %d; upgrade muster to use that run", path, *found, version)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// loadOptional is [Run.Load] for a file that only some runs have. It returns v, or nil if there is no such file.
func loadOptional[T any](r Run, name string, v *T, found *int) (*T, error) {
	err := r.Load(name, v, found)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// save writes one of the run's files whole or not at all.
func (r Run) save(name string, v any) error {
	path := filepath.Join(r.Dir, name)
	if err := wholefile.WriteJSON(path, v); err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

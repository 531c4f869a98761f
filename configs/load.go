package configs

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/textfile"
)

// ProjectFile is the name of a project's own configuration.
const ProjectFile = "muster.yaml"

//go:embed default.yaml
var defaults string

// Default returns the built-in settings. The caller owns the result.
func Default() *Config {
	c := new(Config)
	if err := c.Merge(agenttypes.Builtin, defaults); err != nil {
		panic(err) // the file is embedded, and tested
	}
	return c
}

// Sources says where [Load] looks.
type Sources struct {
	// Dir is the project's folder.
	Dir string
	// File, if set, must exist, and wins over the user's and the project's files.
	File string
	// Env is the environment; nil is that of this process.
	Env Env
}

// Load lays Markdown agent files, the user's file, the project's file, src.File and the environment
// over the defaults, in that order. An error names the file and line, and the accepted values.
func Load(src Sources) (*Config, error) {
	c := Default()
	c.env = src.Env
	c.importAgents(src)
	for _, path := range []string{filepath.Join(src.Env.ConfigDir(), "config.yaml"), filepath.Join(src.Dir, ProjectFile)} {
		source, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := c.Merge(path, source); err != nil {
			return nil, err
		}
	}
	if src.File != "" {
		source, err := textfile.ReadNamed(src.File)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		if err := c.Merge(src.File, source); err != nil {
			return nil, err
		}
	}
	if model := src.Env.Get("MUSTER_MODEL"); model != "" {
		c.Model, c.Origins["model"] = model, "MUSTER_MODEL"
	}
	return c, nil
}

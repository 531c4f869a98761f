package lockfiles

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/shellword"
)

// Python's tools run on the stage alone. In the checkout they would start its virtual environment, and build its code.

const (
	uvName     = "uv"
	poetryName = "Poetry"
)

var (
	pip    = &tool{name: "pip", lock: installWithPip, install: installWithPip, command: "pip install -e .", overlay: true}
	uv     = &tool{name: uvName, lockfile: "uv.lock", lock: uvCommands.lock, install: uvCommands.obey, command: "uv sync", overlay: true}
	poetry = &tool{name: poetryName, lockfile: "poetry.lock", lock: poetryCommands.lock, install: poetryCommands.obey, command: "poetry install", overlay: true}
)

func choosePython(files Files, dir string) *tool {
	for _, t := range []*tool{uv, poetry} {
		if files.has(path.Join(dir, t.lockfile)) {
			return t
		}
	}
	return pip
}

// stagedVersion stands in for a version that only a build could tell.
const stagedVersion = "9999.0.0.9999"

// withoutBuild rewrites pyproject.toml so that a tool neither needs to build the package nor can.
func (s *step) withoutBuild(name, content string) (string, error) {
	if path.Base(name) != "pyproject.toml" {
		return content, nil
	}
	document, err := decode(name, content)
	if err != nil {
		return "", failuref("%s is not valid: %v", name, err)
	}
	if document["build-system"] != nil {
		document["build-system"] = map[string]any{"requires": []string{}, "build-backend": "muster_runs_no_build"}
	}
	metadata := tableAt(document, "project")
	for _, key := range []string{"readme", "license", "license-files"} { // they name files that the stage lacks
		delete(metadata, key)
		delete(tableAt(document, "tool", "poetry"), key)
	}
	if s.tool.name == uvName {
		dynamic, _ := metadata["dynamic"].([]any)
		needsBuild := metadata == nil && name != s.root || slices.Contains(dynamic, "dependencies") || slices.Contains(dynamic, "optional-dependencies")
		if needsBuild {
			return "", failuref("Only a build can tell the dependencies of %s, and muster runs none. Leave them as they were, and say what you could not do.", name)
		}
		if slices.Contains(dynamic, "version") {
			metadata["version"] = stagedVersion
		}
		delete(metadata, "dynamic")
	}
	data, err := toml.Marshal(document)
	return string(data), err
}

// pythonPrelude sets $python to the interpreter of the user's own environment.
func (s *step) pythonPrelude() string {
	for _, name := range around(s.root, []string{".venv", "venv", "env"}) {
		venv := filepath.Join(s.checkout.UsersTop, filepath.FromSlash(name))
		for _, program := range []string{"bin/python", "Scripts/python.exe"} {
			if python := filepath.Join(venv, program); ondisk.Exists(python) {
				return "python=" + shellword.Quote(python) + "; export VIRTUAL_ENV=" + shellword.Quote(venv) + "\n"
			}
		}
	}
	// The user's folder may have settings for a version manager.
	ask := `python3 -I -c 'import sys; print(sys.executable)'`
	switch s.tool.name {
	case uvName:
		ask = "uv python find 2>/dev/null || " + ask
	case poetryName:
		ask = "poetry env info --executable 2>/dev/null | grep / || " + ask
	}
	return `python="$(cd ` + shellword.Quote(filepath.Join(s.checkout.UsersTop, filepath.FromSlash(s.dir()))) + ` 2>/dev/null; ` + ask + `)"` + "\n"
}

// pythonCommands are the command lines of a tool that keeps a lockfile.
type pythonCommands struct {
	prelude string
	// update brings the lockfile up to date. check fails, or alters the lockfile, if that is out of date.
	update, check string
}

const uvLock = `uv lock --no-build --python "$python"`

// uvCommands do without uv's own check, which would object to [stagedVersion].
var uvCommands = pythonCommands{prelude: "unset UV_FROZEN UV_LOCKED", update: uvLock, check: uvLock}

// poetryPrelude keeps Poetry from making the environment in which it would build a package that has no
// wheel, for which it has no option. Before version 2 it also needs a flag, or it updates every package.
const poetryPrelude = `export POETRY_VIRTUALENVS_CREATE=false POETRY_KEYRING_ENABLED=false VIRTUALENV_SEEDER=muster-runs-no-build
case "$(poetry --version)" in *"version 1."*) set -- --no-update ;; esac`

var poetryCommands = pythonCommands{prelude: poetryPrelude, update: `poetry lock --no-interaction "$@"`, check: "poetry check --lock"}

func (c pythonCommands) lock(ctx context.Context, s *step) error {
	stage, locked, err := s.onStage(ctx, c.prelude, c.update)
	if err != nil {
		return err
	}
	if err := s.write(s.lockfile, locked); err != nil {
		return err
	}
	return s.installOverlay(ctx, stage, locked)
}

func (c pythonCommands) obey(ctx context.Context, s *step) error {
	stage, locked, err := s.onStage(ctx, c.prelude, c.check)
	if err != nil {
		return err
	}
	if digest(locked) != digest(s.locked()) {
		return failuref("%s does not match the manifests.", s.lockfile)
	}
	return s.installOverlay(ctx, stage, locked)
}

// onStage runs a command on a new stage, and returns that with the lockfile that it then has.
func (s *step) onStage(ctx context.Context, prelude, line string) (stage, locked string, err error) {
	stage, err = s.stage()
	if err != nil {
		return "", "", err
	}
	if err := s.runIn(ctx, stage, s.pythonPrelude()+prelude, line); err != nil {
		return "", "", err
	}
	data, err := os.ReadFile(filepath.Join(stage, filepath.FromSlash(s.lockfile)))
	return stage, strings.ReplaceAll(string(data), `version = "`+stagedVersion+"\"\n", ""), err
}

func installWithPip(ctx context.Context, s *step) error {
	stage, err := s.stage()
	if err != nil {
		return err
	}
	return s.installOverlay(ctx, stage, "")
}

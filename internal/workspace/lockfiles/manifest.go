package lockfiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/goccy/go-yaml"

	"github.com/muster/muster/internal/text"
)

// A manifest is what one file says about dependencies.
type manifest struct {
	requires []requirement
	// declared is all that the lockfile depends on, so an edit of anything else needs no step.
	declared []string
	// identity is a package's name and version, where those matter only to the other members of a workspace.
	identity []string
	// guarded are its sources, tool settings and packages outside the repository, in words for whoever is to approve a new one.
	guarded []string
	// links are the further files that the tool reads for it, as paths or globs from its folder.
	links []string
}

// A requirement is a direct dependency. Its spec is in the ecosystem's own words.
type requirement struct{ name, spec string }

func (m *manifest) addSource(address string) {
	address, _, _ = strings.Cut(address, "#") // another revision is no other source
	m.guarded = append(m.guarded, "the source "+address)
}

func (m *manifest) addSetting(setting string) {
	m.guarded = append(m.guarded, "the setting "+setting)
}

var archive = text.Regexp(`(?i)\.(tgz|tar|gz|zip|whl)$`)

// addLocal notes a package that is an archive, or a folder with a manifest of the given name.
func (m *manifest) addLocal(place, manifestName string) {
	if !archive().MatchString(place) {
		place = path.Join(place, manifestName)
	}
	m.links = append(m.links, place)
}

// A leaf is one value of a JSON, YAML or TOML document, with the keys that lead to it. Lists add no key.
type leaf struct {
	keys  []string
	value string
}

func (l leaf) String() string { return strings.Join(l.keys, ".") + " = " + l.value }

// key returns the key at an index, which counts from the end if it is negative, or "".
func (l leaf) key(i int) string {
	if i < 0 {
		i += len(l.keys)
	}
	if i < 0 || i >= len(l.keys) {
		return ""
	}
	return l.keys[i]
}

// under reports whether the leaf is at or below one of the dotted paths.
func (l leaf) under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(dotted string) bool {
		keys := strings.Split(dotted, ".")
		return len(keys) <= len(l.keys) && slices.Equal(keys, l.keys[:len(keys)])
	})
}

// decode reads a document in the format that its name implies.
func decode(name, content string) (map[string]any, error) {
	data := []byte(strings.TrimPrefix(content, "\ufeff"))
	var document map[string]any
	var err error
	switch {
	case content == unreadable:
		err = errors.New("it is not a regular file inside the repository")
	case path.Ext(name) == ".json":
		err = json.Unmarshal(data, &document)
	case path.Ext(name) == ".yaml", path.Ext(name) == ".yml", path.Base(name) == "yarn.lock":
		err = yaml.Unmarshal(data, &document)
	default:
		err = toml.Unmarshal(data, &document)
	}
	return document, err
}

const (
	// maxValues is beyond any lockfile, and stops YAML aliases that multiply.
	maxValues = 5_000_000
	// maxDepth is beyond the nesting of old npm lockfiles.
	maxDepth = 100
)

// leavesOf returns the values of a document in the order of their keys.
func leavesOf(name, content string) ([]leaf, error) {
	document, err := decode(name, content)
	if err != nil {
		return nil, err
	}
	var leaves []leaf
	left := maxValues
	var visit func(keys []string, value any)
	visit = func(keys []string, value any) {
		left--
		if left < 0 || len(keys) > maxDepth {
			left = -1
			return
		}
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(append(slices.Clip(keys), key), value[key])
			}
		case []any:
			for _, item := range value {
				visit(keys, item)
			}
		case []map[string]any: // TOML's list of tables
			for _, table := range value {
				visit(keys, table)
			}
		default:
			leaves = append(leaves, leaf{keys: keys, value: fmt.Sprint(value)})
		}
	}
	visit(nil, document)
	if left < 0 {
		return nil, errors.New("it is too large or too deeply nested")
	}
	return leaves, nil
}

// tableAt returns the table that keys lead to, or nil.
func tableAt(table map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		table, _ = table[key].(map[string]any)
	}
	return table
}

// A lockedPackage is an entry of Cargo.lock, uv.lock or poetry.lock.
type lockedPackage struct {
	Name, Version string
	Source        any
}

func lockedPackages(content string) []lockedPackage {
	var lock struct{ Package []lockedPackage }
	_ = toml.Unmarshal([]byte(content), &lock) // the tool reports a lockfile that is not valid
	return lock.Package
}

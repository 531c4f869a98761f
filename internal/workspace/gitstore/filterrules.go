package gitstore

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/text"
)

const attributesFile = ".gitattributes"

// attributeRules say which filter git gives to each path, in a form that means the same on every machine.
type attributeRules struct {
	// Files are the project's own, by path. Global is the user's file, which they outrank, and Info the repository's, which outranks them.
	Files      map[string]string `json:"files,omitempty"`
	Global     string            `json:"global,omitempty"`
	Info       string            `json:"info,omitempty"`
	IgnoreCase bool              `json:"ignore_case,omitempty"`
}

// readRules returns the rules for the user's files. It reads the disk, as git add does, since git may ignore a file of rules.
func (s *Store) readRules(ctx context.Context, files []delta) (attributeRules, error) {
	rules := attributeRules{Files: map[string]string{}, IgnoreCase: !s.exactNames}
	for file := range attributesAbove(files) {
		onDisk := filepath.Join(s.top, file)
		if info, err := os.Lstat(onDisk); err != nil || !info.Mode().IsRegular() {
			continue
		}
		data, err := os.ReadFile(onDisk)
		if err != nil {
			return rules, err
		}
		rules.Files[file] = string(data)
	}
	var err error
	rules.Global, err = s.globalFile(ctx, "core.attributesFile", "attributes")
	if err != nil {
		return rules, err
	}
	if s.IsRepository() {
		rules.Info, err = readOptional(filepath.Join(s.commonDir, "info", "attributes"))
	}
	return rules, err
}

// attributesAbove returns the paths at which a file of rules would apply to any of files.
func attributesAbove(files []delta) pathSet {
	above := pathSet{attributesFile: true}
	for _, d := range files {
		for dir := path.Dir(d.path); dir != "." && dir != "/"; dir = path.Dir(dir) {
			above[path.Join(dir, attributesFile)] = true
		}
	}
	return above
}

var filterAttribute = text.Regexp(`(?m)^\s*[^#\s].*\sfilter=(\S+)`)

// filterNames returns the filters that the rules speak of, whether or not a file has them yet.
func (rules attributeRules) filterNames() pathSet {
	names := pathSet{}
	for _, content := range append(slices.Collect(maps.Values(rules.Files)), rules.Global, rules.Info) {
		for _, match := range filterAttribute().FindAllStringSubmatch(content, -1) {
			names[match[1]] = true
		}
	}
	return names
}

// byFilter groups the new versions among deltas, which are files of commit, by their filter. It leaves out those without one.
// A commit may give a file a filter, but cannot take away one that the file has by the user's rules.
func (c *Converter) byFilter(ctx context.Context, commit string, deltas []delta) (map[string][]delta, error) {
	files := slices.DeleteFunc(slices.Clone(deltas), func(d delta) bool {
		return !d.to.regular() || path.Base(d.path) == attributesFile
	})
	users := map[string]string{}
	own := map[string]string{}
	for file := range attributesAbove(files) {
		if content := c.filters.Rules.Files[file]; content != "" {
			users[file] = content
		}
		v, err := c.store.lookUp(ctx, commit, file)
		if err != nil {
			return nil, fmt.Errorf("look for %s: %w", file, err)
		}
		if !v.regular() {
			continue
		}
		content, err := c.store.content(ctx, v)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		own[file] = string(content)
	}

	groups := map[string][]delta{}
	rest, err := c.group(ctx, groups, users, files)
	if err == nil && !maps.Equal(users, own) {
		_, err = c.group(ctx, groups, own, rest)
	}
	return groups, err
}

// group adds files to the groups of their filters, given the project's files of rules. It returns those that have none.
func (c *Converter) group(ctx context.Context, groups map[string][]delta, ruleFiles map[string]string, files []delta) ([]delta, error) {
	if len(files) == 0 {
		return nil, nil
	}
	dir, remove, err := c.store.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	rules := c.filters.Rules
	global := filepath.Join(dir, "global")
	work := filepath.Join(dir, "work")
	contents := map[string]string{global: rules.Global}
	for file, content := range ruleFiles {
		if !filepath.IsLocal(file) {
			return nil, fmt.Errorf("%q is not a path in the project", file)
		}
		contents[filepath.Join(work, file)] = content
	}
	for file, content := range contents {
		if err := replaceFile(file, content); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(work, 0o700); err != nil {
		return nil, err
	}
	g, err := c.gitWith(rules.Info)
	if err != nil {
		return nil, err
	}
	g = g.workTree(work).config("core.attributesFile="+global, "core.ignoreCase="+strconv.FormatBool(rules.IgnoreCase))
	values, err := g.attributes(ctx, pathsOf(files), "filter")
	if err != nil {
		return nil, err
	}
	var rest []delta
	for i, d := range files {
		switch name := values[i][0]; name {
		case "unspecified", "unset", "set":
			rest = append(rest, d)
		default:
			groups[name] = append(groups[name], d)
		}
	}
	return rest, nil
}

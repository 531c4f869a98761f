package items

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/text"
)

// A split is --group and --shard together.
type split struct {
	byDir         bool
	size          int // files in a group, or 0
	shard, shards uint64
}

func parseSplit(group, shard string) (s split, err error) {
	s.byDir = group == "dir"
	if !s.byDir && group != "" {
		s.size, err = strconv.Atoi(group)
		if err != nil || s.size < 1 {
			return s, fmt.Errorf("--group %q: give dir, or a number of files from 1", group)
		}
	}
	if shard != "" {
		i, n, _ := strings.Cut(shard, "/")
		s.shard, _ = strconv.ParseUint(strings.TrimSpace(i), 10, 64)
		s.shards, err = strconv.ParseUint(strings.TrimSpace(n), 10, 32)
		if err != nil || s.shard < 1 || s.shard > s.shards {
			return s, fmt.Errorf("--shard %q: give I/N with I from 1 to N, such as 1/4", shard)
		}
	}
	return s, nil
}

// apply groups and shards so that a new file never moves another to a different shard.
func (s split) apply(items []batch.Item, words []string) (_ []batch.Item, err error) {
	if s.byDir || s.size > 0 {
		items, err = plainFiles(items, words)
		if err != nil {
			return nil, err
		}
	}
	if s.byDir {
		items = groupByDir(items)
	}
	if s.shards > 1 {
		items = slices.DeleteFunc(items, func(item batch.Item) bool {
			sum := sha256.Sum256([]byte(item.Name))
			return binary.BigEndian.Uint64(sum[:])%s.shards != s.shard-1
		})
	}
	if s.size == 0 {
		return items, nil
	}
	var groups []batch.Item
	for chunk := range slices.Chunk(items, s.size) {
		var paths []string
		for _, item := range chunk {
			paths = append(paths, item.Name)
		}
		groups = append(groups, batch.Item{Name: strings.Join(paths, ", "), Paths: paths})
	}
	return groups, nil
}

// plainFiles returns one item for each file, or an error if grouping would lose something.
func plainFiles(items []batch.Item, words []string) ([]batch.Item, error) {
	var files []batch.Item
	seen := map[string]bool{}
	for _, item := range items {
		if len(item.Paths) == 0 {
			return nil, fmt.Errorf("--group joins files, but %q is not a file of the project; remove it from the list, or drop --group",
				text.Clip(item.Name, maxShownName))
		}
		values := item.Placeholders()
		if values[RemarkColumn] != "" {
			return nil, fmt.Errorf("--group joins files, so the list's remark on %s would be lost; move it to the prompt, or drop --group", item.Paths[0])
		}
		for _, word := range words {
			if _, ok := values[word]; ok && word != "item" {
				return nil, fmt.Errorf("--group joins rows, so {%s} would have no one value; use {item}, or drop --group", word)
			}
		}
		if file := item.Paths[0]; !seen[file] {
			seen[file] = true
			files = append(files, batch.Item{Name: file, Paths: item.Paths})
		}
	}
	return files, nil
}

func groupByDir(files []batch.Item) []batch.Item {
	var groups []batch.Item
	at := map[string]int{}
	for _, file := range files {
		dir := path.Dir(file.Name)
		if _, ok := at[dir]; !ok {
			at[dir] = len(groups)
			groups = append(groups, batch.Item{Name: dir})
		}
		groups[at[dir]].Paths = append(groups[at[dir]].Paths, file.Name)
	}
	return groups
}

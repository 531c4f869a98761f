package tools

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
)

// maxContext is about as many lines, before and after one match, as an answer can hold.
const maxContext = 100

// grepArgs ends with those that models know from other agents.
type grepArgs struct {
	Pattern    string `json:"pattern" jsonschema:"regular expression"`
	Path       string `json:"path,omitempty" jsonschema:"file or folder to search"`
	Glob       string `json:"glob,omitempty" jsonschema:"only files like *.go"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty" jsonschema:"lines around a match"`
	FilesOnly  bool   `json:"files_only,omitempty"`
	Multiline  bool   `json:"multiline,omitempty"`

	After      int    `json:"-A,omitempty" jsonschema:"-"`
	Before     int    `json:"-B,omitempty" jsonschema:"-"`
	Around     int    `json:"-C,omitempty" jsonschema:"-"`
	OutputMode string `json:"output_mode,omitempty" jsonschema:"-"`
	HeadLimit  int    `json:"head_limit,omitempty" jsonschema:"-"`
	Type       string `json:"type,omitempty" jsonschema:"-"`
	// Numbered asks for line numbers, which are always shown.
	Numbered bool `json:"-n,omitempty" jsonschema:"-"`
}

// What an answer shows of a file that matches, by the values of output_mode.
const (
	showLines = "content"
	showName  = "files_with_matches"
	showCount = "count"
)

// A query is what to search for, and what to show of it.
type query struct {
	pattern string
	// flags go before the pattern.
	flags     string
	multiline bool
	show      string
	// before and after are the lines of context.
	before, after int
	// maxLines bounds the answer.
	maxLines int
}

func (in grepArgs) query() (query, error) {
	q := query{
		pattern:   in.Pattern,
		multiline: in.Multiline,
		show:      cmp.Or(in.OutputMode, showLines),
		before:    cmp.Or(in.Before, in.Context, in.Around),
		after:     cmp.Or(in.After, in.Context, in.Around),
		maxLines:  cmp.Or(in.HeadLimit, math.MaxInt),
	}
	switch {
	case q.pattern == "":
		return q, faultf(faultArguments, "pattern is empty. Give the text to search for, or list files with glob.")
	case min(q.before, q.after) < 0 || max(q.before, q.after) > maxContext:
		return q, faultf(faultArguments, "context must be from 0 to %d. To see more, read the file.", maxContext)
	case q.maxLines < 0:
		return q, faultf(faultArguments, "head_limit must not be negative.")
	case q.show != showLines && q.show != showName && q.show != showCount:
		return q, faultf(faultArguments, "output_mode must be %s, %s or %s.", showLines, showName, showCount)
	}
	if in.FilesOnly {
		q.show = showName
	}
	if in.IgnoreCase {
		q.flags += "(?i)"
	}
	if in.Multiline {
		q.flags += "(?ms)"
	}
	return q, nil
}

// typeExtensions has the common types of ripgrep whose files do not all end in the type's name.
var typeExtensions = map[string]string{
	"c": "c h", "cpp": "cpp cc cxx hpp hh hxx h", "csharp": "cs", "css": "css scss", "elixir": "ex exs", "golang": "go",
	"haskell": "hs", "html": "html htm", "javascript": "js jsx mjs cjs vue", "js": "js jsx mjs cjs vue", "kotlin": "kt kts",
	"markdown": "md mdx markdown", "md": "md mdx markdown", "perl": "pl pm", "py": "py pyi", "python": "py pyi", "ruby": "rb",
	"rust": "rs", "sh": "sh bash zsh", "ts": "ts tsx mts cts", "typescript": "ts tsx mts cts", "yaml": "yaml yml",
}

// ofType returns the files of a type such as rust, or with that extension. The type "" takes all.
func ofType(files []string, fileType string) []string {
	if fileType == "" {
		return files
	}
	extensions := strings.Fields(cmp.Or(typeExtensions[strings.ToLower(fileType)], strings.TrimPrefix(fileType, ".")))
	return slices.DeleteFunc(files, func(file string) bool {
		return !slices.Contains(extensions, strings.TrimPrefix(path.Ext(file), "."))
	})
}

package syntax

import (
	"encoding/json"
	"errors"
	goparser "go/parser"
	"go/scanner"
	"go/token"
	"io"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tidwall/pretty"
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
)

func parseGo(source string) *Problem {
	files := token.NewFileSet()
	_, err := goparser.ParseFile(files, "", source, goparser.SkipObjectResolution)
	list, ok := errors.AsType[scanner.ErrorList](err)
	if !ok || len(list) == 0 {
		return nil
	}
	return &Problem{Line: lineAt(source, list[0].Pos.Offset), Message: list[0].Msg}
}

// dataParser is [Change.parser] for the formats that hold data.
func (c Change) dataParser(ext string) (string, parser) {
	switch {
	case ext == ".yaml" || ext == ".yml":
		return "YAML", parseYAML
	case ext == ".toml":
		return "TOML", parseTOML
	case ext == ".json5":
		return "", nil
	case ext == ".jsonc" || ext == ".json" && c.allowsComments():
		return "JSON", func(source string) *Problem { return parseJSON(withoutComments(source)) }
	case ext == ".json" || ext == ".ipynb":
		return "JSON", parseJSON
	case strings.Contains(c.Before, `":`) && json.Valid([]byte(c.Before)) && strings.HasPrefix(c.After, c.Before[:1]):
		// Many tools keep JSON under names of their own.
		return "JSON", func(source string) *Problem { return parseJSON(withoutComments(source)) }
	}
	return "", nil
}

// commented matches the JSON files whose readers are known to accept comments and trailing commas.
var commented = text.Regexp(`(?i)(^|/)(\.(vscode|devcontainer|zed)/.*|([jt]sconfig|appsettings|launchSettings|api-extractor)[^/]*|` +
	`\.[^/]*rc|\.?devcontainer|deno|turbo|nx|biome|tslint|typedoc|rush|renovate|wrangler|opencode|pyrightconfig|\.?cspell|language-configuration)\.json$`)

// allowsComments reports whether a JSON file may have comments, by its name or by how it was first written.
func (c Change) allowsComments() bool {
	if commented().MatchString(c.Path) {
		return true
	}
	if c.Before == "" {
		return strings.Count(withoutComments(c.After), "/") < strings.Count(c.After, "/")
	}
	return parseJSON(c.Before) != nil && parseJSON(withoutComments(c.Before)) == nil
}

// withoutComments puts spaces in place of comments and trailing commas.
func withoutComments(source string) string { return string(pretty.Spec([]byte(source))) }

func parseJSON(source string) *Problem {
	var value json.RawMessage
	bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(source), &value))
	if !ok || strings.TrimSpace(source) == "" {
		return nil
	}
	at := max(int(bad.Offset)-1, 0)
	if strings.HasPrefix(source[at:], "${") { // a variable, which is filled in before the file is parsed
		return nil
	}
	return &Problem{Line: lineAt(source, at), Message: bad.Error()}
}

// yamlError takes apart an error of the YAML parser, which has no typed one.
var yamlError = text.Regexp(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func parseYAML(source string) *Problem {
	if strings.Contains(source, "%YAML") { // the parser refuses every version but 1.1
		return nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for {
		var document yaml.Node // a node takes any tag, and does not expand aliases
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			parts := yamlError().FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1]) // some errors name none
			return &Problem{Line: line, Message: parts[2]}
		}
	}
}

func parseTOML(source string) *Problem {
	var value map[string]any
	_, err := toml.Decode(source, &value)
	bad, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return nil
	}
	return &Problem{Line: bad.Position.Line, Message: bad.Message}
}

func lineAt(source string, offset int) int {
	return 1 + strings.Count(source[:max(0, min(offset, len(source)-1))], "\n")
}

package mcpclient

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// maxResultBytes bounds what a model sees of one result.
const maxResultBytes = 24_000

// resultWriter turns a tool's result into text, and saves in dir what does not fit there.
type resultWriter struct {
	dir    string
	redact func(string) string
}

func (w resultWriter) result(r *sdk.CallToolResult) workers.Result {
	var parts []string
	structured := r.StructuredContent
	for _, content := range r.Content {
		part := w.part(content)
		if parts = append(parts, part); sameJSON(part, structured) {
			structured = nil
		} else if data := binaryOf(content); len(data) > 0 && structured != nil {
			structured = replaceText(structured, base64.StdEncoding.EncodeToString(data), part)
		}
	}
	all := strings.Join(parts, "\n")
	if budget := 100; !repeats(all, structured, &budget) {
		var data strings.Builder
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(structured) // it came from JSON
		all = strings.TrimSpace(all + "\n" + data.String())
	}
	if all = w.redact(strings.ToValidUTF8(all, "\ufffd")); len(all) > maxResultBytes {
		cut := text.RuneStart(all, maxResultBytes)
		all = fmt.Sprintf("%s\n[cut after %d of %d bytes; the whole is %s. Use grep or read on it, or ask for less]", all[:cut], cut, len(all), w.save([]byte(all), "txt"))
	}
	if r.IsError {
		return workers.Faultf("mcp_error", "%s", cmp.Or(strings.TrimPrefix(all, "Error: "), "the tool failed, and gave no reason."))
	}
	return workers.Result{Text: cmp.Or(all, "(no output)")}
}

// sameJSON reports whether text is the JSON of value, however it is spaced or escaped.
func sameJSON(text string, value any) bool {
	var parsed any
	return value != nil && json.Unmarshal([]byte(text), &parsed) == nil && reflect.DeepEqual(parsed, value)
}

// binaryOf returns what the protocol sent of content in base64.
func binaryOf(content sdk.Content) []byte {
	switch c := content.(type) {
	case *sdk.ImageContent:
		return c.Data
	case *sdk.AudioContent:
		return c.Data
	case *sdk.EmbeddedResource:
		return cmp.Or(c.Resource, new(sdk.ResourceContents)).Blob
	}
	return nil
}

// replaceText changes in place each string of a JSON value that equals old. Servers repeat binary parts in
// structured content, where the base64 would cost thousands of tokens, and carry keys past redaction.
func replaceText(value any, old, with string) any {
	switch v := value.(type) {
	case string:
		if v == old {
			return with
		}
	case map[string]any:
		for key := range v {
			v[key] = replaceText(v[key], old, with)
		}
	case []any:
		for i := range v {
			v[i] = replaceText(v[i], old, with)
		}
	}
	return value
}

// repeats reports whether the text holds the values of structured content, going by the first few.
// Most servers send both, but some put only a headline in the text.
func repeats(all string, value any, budget *int) bool {
	differs := func(v any) bool { return !repeats(all, v, budget) }
	switch v := value.(type) {
	case nil:
		return true
	case map[string]any:
		return all != "" && !slices.ContainsFunc(slices.Sorted(maps.Keys(v)), func(key string) bool { return differs(v[key]) })
	case []any:
		return all != "" && !slices.ContainsFunc(v, differs)
	}
	if *budget--; *budget < 0 {
		return true
	}
	quoted, _ := json.Marshal(value) // it came from JSON
	return strings.Contains(all, fmt.Sprint(value)) || strings.Contains(all, string(quoted))
}

func (w resultWriter) part(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return w.binary("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return w.binary("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		about := slices.DeleteFunc([]string{c.URI, cmp.Or(c.Title, c.Name), c.MIMEType, c.Description}, func(s string) bool { return s == "" })
		return "[link: " + strings.Join(about, ", ") + "]"
	case *sdk.EmbeddedResource:
		switch r := cmp.Or(c.Resource, new(sdk.ResourceContents)); {
		case len(r.Blob) == 0:
			return "[resource " + r.URI + "]\n" + r.Text
		case (strings.HasPrefix(r.MIMEType, "text/") || strings.HasSuffix(r.MIMEType, "json")) && utf8.Valid(r.Blob):
			return "[resource " + r.URI + "]\n" + string(r.Blob)
		default:
			return w.binary("resource "+r.URI, r.MIMEType, r.Blob)
		}
	}
	return "[content of a kind that muster cannot show]"
}

// mediaSubtype finds a file's extension in a media type, such as svg in image/svg+xml.
var mediaSubtype = regexp.MustCompile(`^\w+/(?:x-)?([a-z0-9]{1,5})(?:$|[+;])`)

func (w resultWriter) binary(what, mediaType string, data []byte) string {
	extension := "bin"
	if m := mediaSubtype.FindStringSubmatch(mediaType); m != nil {
		extension = m[1]
	}
	return fmt.Sprintf("[%s: %s, %d bytes, %s]", what, cmp.Or(mediaType, "of unknown type"), len(data), w.save(data, extension))
}

// save writes data under a name that comes from it, and says where it is.
func (w resultWriter) save(data []byte, extension string) string {
	path := filepath.Join(w.dir, fmt.Sprintf("mcp-%.6x.%s", sha256.Sum256(data), extension))
	err := os.MkdirAll(w.dir, 0o700)
	if info, _ := os.Stat(path); err == nil && (info == nil || info.Size() != int64(len(data))) {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return fmt.Sprintf("not saved (%v)", err)
	}
	return "saved as " + path
}

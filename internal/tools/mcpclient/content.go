package mcpclient

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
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

// maxResultBytes bounds what a model sees of one result, at about 6,000 tokens.
const maxResultBytes = 24_000

// resultWriter turns a tool's result into text, and saves in dir what does not fit there.
type resultWriter struct {
	dir    string
	redact func(string) string
}

func (w resultWriter) result(r *sdk.CallToolResult) workers.Result {
	all := w.redact(strings.ToValidUTF8(w.wholeText(r), "\ufffd"))
	if len(all) > maxResultBytes {
		cut := text.RuneStart(all, maxResultBytes)
		saved := w.save([]byte(all), "txt")
		all = fmt.Sprintf("%s\n[cut after %d of %d bytes; the whole is %s. Use grep or read on it, or ask for less]", all[:cut], cut, len(all), saved)
	}
	if r.IsError {
		reason := strings.TrimPrefix(all, "Error: ")
		if reason == "" {
			reason = "the tool failed, and gave no reason."
		}
		return workers.Faultf("mcp_error", "%s", reason)
	}
	return workers.Result{Text: cmp.Or(all, "(no output)"), Media: w.images(r)}
}

// wholeText joins the result's parts, and adds its structured content unless they are a copy of it.
func (w resultWriter) wholeText(r *sdk.CallToolResult) string {
	var parts []string
	for _, content := range r.Content {
		parts = append(parts, w.part(content))
	}
	all := strings.Join(parts, "\n")
	structured := r.StructuredContent
	if structured == nil || isCopy(parts, structured) || isWrapper(structured, r.Content, parts) {
		return all
	}
	for i, content := range r.Content {
		if data := binaryOf(content); len(data) > 0 {
			structured = replaceText(structured, base64.StdEncoding.EncodeToString(data), parts[i])
		}
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(structured) // it came from JSON
	return strings.TrimSpace(all + "\n" + data.String())
}

// isCopy reports whether one of the parts is value, or the parts are its items.
func isCopy(parts []string, value any) bool {
	if items, _ := value.([]any); len(items) > 0 && slices.EqualFunc(parts, items, spells) {
		return true
	}
	return slices.ContainsFunc(parts, func(part string) bool { return spells(part, value) })
}

// isWrapper reports whether structured only puts the content under a name that says nothing, as the SDKs of servers do.
func isWrapper(structured any, content []sdk.Content, parts []string) bool {
	object, _ := structured.(map[string]any)
	value := cmp.Or(object["result"], object["content"], object["text"])
	if len(object) != 1 || value == nil || len(parts) == 0 {
		return false
	}
	if isCopy(parts, value) {
		return true
	}
	data, _ := json.Marshal(content) // it came from JSON
	return spells(string(data), value)
}

// spells reports whether text is value, or its JSON however that is spaced or escaped.
func spells(text string, value any) bool {
	return value == any(text) || value != nil && reflect.DeepEqual(decodeExactly(text), value)
}

// binaryOf returns what the protocol sent of content in base64.
func binaryOf(content sdk.Content) []byte {
	switch c := content.(type) {
	case *sdk.ImageContent:
		return c.Data
	case *sdk.AudioContent:
		return c.Data
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			return c.Resource.Blob
		}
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

func (w resultWriter) part(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return w.binary("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return w.binary("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		about := []string{c.URI, cmp.Or(c.Title, c.Name), c.MIMEType, c.Description}
		about = slices.DeleteFunc(about, func(s string) bool { return s == "" })
		return "[link: " + strings.Join(about, ", ") + "]"
	case *sdk.EmbeddedResource:
		return w.resource(cmp.Or(c.Resource, new(sdk.ResourceContents)))
	}
	return "[content of a kind that muster cannot show]"
}

func (w resultWriter) resource(r *sdk.ResourceContents) string {
	isText := strings.HasPrefix(r.MIMEType, "text/") || strings.HasSuffix(r.MIMEType, "json")
	switch {
	case len(r.Blob) == 0:
		return "[resource " + r.URI + "]\n" + r.Text
	case isText && utf8.Valid(r.Blob):
		return "[resource " + r.URI + "]\n" + string(r.Blob)
	default:
		return w.binary("resource "+r.URI, r.MIMEType, r.Blob)
	}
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

// save writes data to a file that is named after its hash, and returns a phrase that says where it is.
func (w resultWriter) save(data []byte, extension string) string {
	path := filepath.Join(w.dir, fmt.Sprintf("mcp-%.6x.%s", sha256.Sum256(data), extension))
	if err := writeOnce(path, data); err != nil {
		return fmt.Sprintf("not saved (%v)", err)
	}
	return "saved as " + path
}

// writeOnce leaves a file alone if it already has the size of data.
func writeOnce(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(data)) {
		return nil
	}
	return os.WriteFile(path, data, 0o600)
}

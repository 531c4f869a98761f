package scripted

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // a format for image.DecodeConfig
	_ "image/png"  // a format for image.DecodeConfig
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Media is an image or a PDF that a request carried.
type Media struct {
	Type          string
	Data          []byte
	Width, Height int
}

// The strictest of Anthropic's limits.
const (
	maxImageBytes  = 3_750_000
	maxImages      = 100
	maxSide        = 8000
	manyImages     = 20
	maxSideForMany = 2000
)

// mediaParts has, by protocol and type, the fields that a part may have and the path to its data.
var mediaParts = map[string]struct{ fields, data string }{
	Chat + " image_url":        {"type image_url", "image_url.url"},
	Chat + " file":             {"type file", "file.file_data"},
	Responses + " input_image": {"type image_url detail", "image_url"},
	Responses + " input_file":  {"type filename file_data", "file_data"},
	Anthropic + " image":       {"type source cache_control", "source.data"},
	Anthropic + " document":    {"type source cache_control", "source.data"},
}

// takeMedia checks the files of r against its protocol's rules, and moves them to r.Media.
// In r.Body, text such as <image/png> takes the place of each.
func (r *Request) takeMedia() error {
	if !bytes.Contains(r.Body, []byte("base64")) {
		return nil
	}
	history, textType := "messages", "text"
	if r.Protocol == Responses {
		history, textType = "input", "input_text"
	}
	body := string(r.Body)
	for _, message := range gjson.Get(body, history).Array() {
		for _, part := range partsOf(message) {
			if _, ok := mediaParts[r.Protocol+" "+part.Get("type").Str]; !ok {
				continue
			}
			if role := message.Get("role").Str; role != "user" && role != "" {
				return fmt.Errorf("files are only allowed in messages with the role 'user', and not '%s'", role)
			}
			file, err := decodeMedia(r.Protocol, part)
			if err != nil {
				return err
			}
			r.Media = append(r.Media, file)
			body = strings.Replace(body, part.Raw, fmt.Sprintf(`{"type":%q,"text":"<%s>"}`, textType, file.Type), 1)
		}
	}
	r.Body = []byte(body)
	isLarge := func(m Media) bool { return max(m.Width, m.Height) > maxSideForMany }
	if len(r.Media) > maxImages || len(r.Media) > manyImages && slices.ContainsFunc(r.Media, isLarge) {
		return errors.New("too many images, or one exceeds the size that is allowed for many-image requests")
	}
	return nil
}

// partsOf returns the parts of a message or a result, and those within them.
func partsOf(holder gjson.Result) (parts []gjson.Result) {
	for _, part := range slices.Concat(holder.Get("content").Array(), holder.Get("output").Array()) {
		if part.IsObject() {
			parts = append(parts, part)
			parts = append(parts, partsOf(part)...)
		}
	}
	return parts
}

func decodeMedia(protocol string, part gjson.Result) (Media, error) {
	kind := part.Get("type").Str
	form := mediaParts[protocol+" "+kind]
	if err := as[object]([]byte(part.Raw)).only(form.fields, extraInput); err != nil {
		return Media{}, err
	}
	encoded := part.Get(form.data).Str
	file := Media{Type: part.Get("source.media_type").Str}
	wellFormed := part.Get("source.type").Str == "base64"
	if protocol != Anthropic {
		encoded, wellFormed = strings.CutPrefix(encoded, "data:")
		file.Type, encoded, _ = strings.Cut(encoded, ";base64,")
	}
	var err error
	file.Data, err = base64.StdEncoding.DecodeString(encoded)
	if err != nil || !wellFormed || http.DetectContentType(file.Data) != file.Type {
		return file, fmt.Errorf("%s: the data is not base64 of the media type %q", kind, file.Type)
	}
	if !strings.Contains(kind, "image") {
		named := protocol == Anthropic || strings.HasSuffix(part.Get("filename").Str+part.Get("file.filename").Str, ".pdf")
		if !named || file.Type != "application/pdf" {
			return file, fmt.Errorf("%s: expected a PDF, with a filename that says so", kind)
		}
		return file, nil
	}
	config, _, _ := image.DecodeConfig(bytes.NewReader(file.Data)) // the size of a GIF or WebP goes unchecked
	file.Width = config.Width
	file.Height = config.Height
	if !has("image/png image/jpeg image/gif image/webp", file.Type) || len(file.Data) > maxImageBytes || max(file.Width, file.Height) > maxSide {
		return file, fmt.Errorf("%s: the image is too large, or of an unsupported type", kind)
	}
	return file, nil
}

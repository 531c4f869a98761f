// Package media prepares images and PDFs for models, within the limits that all the main services share.
package media

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif" // a format for image.Decode
	"image/jpeg"
	"image/png"
	"sync"

	_ "golang.org/x/image/bmp" // a format for image.Decode
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff" // a format for image.Decode
	_ "golang.org/x/image/webp" // a format for image.Decode

	"github.com/muster/muster/workers"
)

const (
	// maxSide is Anthropic's limit for a request with many images.
	maxSide = 2000
	// maxImageBytes is 5 MB in base64, the limit of Bedrock and Vertex.
	maxImageBytes = 3_750_000
	// maxPixels holds a camera's photograph, and bounds the memory for a small file that claims a huge size.
	maxPixels = 64_000_000
	// jpegQuality keeps even noise of maxSide by maxSide within maxImageBytes.
	jpegQuality = 80
)

// decoding lets only one image at a time take its memory.
var decoding sync.Mutex

// IsImage reports whether a file that starts with head is in a format that [Image] reads.
func IsImage(head []byte) bool {
	_, format, _ := image.DecodeConfig(bytes.NewReader(head)) // the format is known even if the rest is damaged
	return format != ""
}

// Image returns a PNG, JPEG, GIF, WebP, BMP or TIFF file as a model takes it, and a phrase that gives its size.
// It drops the file's metadata if redact would change that.
func Image(name string, data []byte, redact func(string) string) (file workers.Media, size string, err error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return file, "", fmt.Errorf("it is damaged or of an unknown format (%w)", err)
	}
	size = fmt.Sprintf("%dx%d pixels", config.Width, config.Height)
	if config.Width <= 0 || config.Height <= 0 || config.Width > maxPixels/config.Height {
		return file, "", fmt.Errorf("it has %s, and the limit is %d million", size, maxPixels/1_000_000)
	}
	decoding.Lock()
	defer decoding.Unlock()
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return file, "", fmt.Errorf("it is damaged (%w)", err)
	}

	isUsual := format == "png" || format == "jpeg" || format == "webp"
	isLarge := max(config.Width, config.Height) > maxSide
	if isLarge {
		picture = shrink(picture)
		size += fmt.Sprintf(", scaled down to %dx%d", picture.Bounds().Dx(), picture.Bounds().Dy())
	}
	turn, isTurned := turns[orientation(data, format)]
	if isTurned {
		picture = turned(picture, turn)
		size += ", turned upright as its metadata says"
	}
	if format == "gif" {
		size += ", its first frame"
	}
	if !isUsual || isLarge || isTurned || len(data) > maxImageBytes || holdsSecret(data, redact) {
		data, format, err = encode(picture, format)
	}
	file = workers.Media{Type: "image/" + format, Name: name, Data: data}
	file.Width = picture.Bounds().Dx()
	file.Height = picture.Bounds().Dy()
	return file, size, err
}

func holdsSecret(data []byte, redact func(string) string) bool {
	return redact(string(data)) != string(data)
}

// shrink scales a picture down to maxSide. It at most halves it in each step, since a longer step would skip pixels.
func shrink(picture image.Image) image.Image {
	whole := picture.Bounds().Size()
	longest := max(whole.X, whole.Y)
	for side := longest; side > maxSide; {
		side = max(side/2, maxSide)
		smaller := image.NewRGBA(image.Rect(0, 0, max(1, whole.X*side/longest), max(1, whole.Y*side/longest)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
		picture = smaller
	}
	return picture
}

// encode prefers PNG, which keeps text sharp, unless the picture was a JPEG or needs to be one to fit.
func encode(picture image.Image, was string) (data []byte, format string, err error) {
	var out bytes.Buffer
	if was != "jpeg" {
		err = png.Encode(&out, picture)
		if err != nil || out.Len() <= maxImageBytes {
			return out.Bytes(), "png", err
		}
		out.Reset()
	}
	// JPEG would make transparent parts black.
	opaque := image.NewRGBA(picture.Bounds())
	draw.Draw(opaque, opaque.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, opaque.Bounds(), picture, picture.Bounds().Min, draw.Over)
	err = jpeg.Encode(&out, opaque, &jpeg.Options{Quality: jpegQuality})
	return out.Bytes(), "jpeg", err
}

package media

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"slices"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

func asItIs(s string) string { return s }

// photograph returns a black JPEG whose top left corner is white, with an orientation.
func photograph(tb testing.TB, width, height int, orientation byte) []byte {
	tb.Helper()
	picture := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(picture, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	var out bytes.Buffer
	if err := jpeg.Encode(&out, picture, nil); err != nil {
		tb.Fatal(err)
	}
	const segment = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"
	return slices.Concat(out.Bytes()[:2], []byte(segment), []byte{orientation, 0, 0, 0, 0, 0, 0}, out.Bytes()[2:])
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	whiteCorner := map[byte]image.Point{1: {0, 0}, 2: {1, 0}, 3: {1, 1}, 4: {0, 1}, 5: {0, 0}, 6: {1, 0}, 7: {1, 1}, 8: {0, 1}}
	for orientation, corner := range whiteCorner {
		for _, width := range []int{64, 2500} {
			file, _, err := Image("a.jpg", photograph(t, width, 32, orientation), asItIs)
			if err != nil {
				t.Fatal(err)
			}
			picture, _, err := image.Decode(bytes.NewReader(file.Data))
			if err != nil {
				t.Fatal(err)
			}
			shade, _, _, _ := color.GrayModel.Convert(picture.At(corner.X*(file.Width-1), corner.Y*(file.Height-1))).RGBA()
			if shade < 0x8000 || (file.Height > file.Width) != (orientation >= 5) {
				t.Errorf("orientation %d of a width of %d gave %dx%d, and the shade %x", orientation, width, file.Width, file.Height, shade)
			}
		}
	}
}

func TestOtherFormats(t *testing.T) {
	var asBMP, asTIFF bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 1, 1))
	if bmp.Encode(&asBMP, picture) != nil || tiff.Encode(&asTIFF, picture, nil) != nil {
		t.Fatal("a picture could not be made")
	}
	const webP = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	for data, want := range map[string]string{asBMP.String(): "image/png", asTIFF.String(): "image/png", webP: "image/webp"} {
		file, _, err := Image("a", []byte(data), asItIs)
		if !IsImage([]byte(data)) || err != nil || file.Type != want || file.Width != 1 {
			t.Errorf("%.4q gave %v, %v", data, file, err)
		}
	}
}

func FuzzOrientation(f *testing.F) {
	f.Add(photograph(f, 1, 1, 6))
	f.Add([]byte("II*\x00\xff\xff\xff\xffEXIF"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for format := range exifMarks {
			if orientation(data, format) != 0 && !bytes.Contains(data, []byte("*")) {
				t.Errorf("%s has an orientation without EXIF data", format)
			}
		}
	})
}

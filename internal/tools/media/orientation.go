package media

import (
	"bytes"
	"encoding/binary"
	"image"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// A camera stores a photograph as its sensor lay, and notes in EXIF how to turn it. Models are not shown that note.

const (
	orientationTag = 0x0112
	// exifEntryBytes holds a tag, a type, a count and a value.
	exifEntryBytes = 12
)

// exifMarks are what comes before the EXIF data in each format. A TIFF file is such data itself.
var exifMarks = map[string]string{"jpeg": "Exif\x00\x00", "png": "eXIf", "webp": "EXIF", "tiff": ""}

// turns has the rotation or reflection that each orientation asks for.
var turns = map[uint16]f64.Aff3{
	2: {-1, 0, 0, 0, 1, 0},
	3: {-1, 0, 0, 0, -1, 0},
	4: {1, 0, 0, 0, -1, 0},
	5: {0, 1, 0, 1, 0, 0},
	6: {0, -1, 0, 1, 0, 0},
	7: {0, -1, 0, -1, 0, 0},
	8: {0, 1, 0, -1, 0, 0},
}

// orientation returns the value of that tag in a file's EXIF data, or 0.
func orientation(data []byte, format string) uint16 {
	mark, hasExif := exifMarks[format]
	_, exif, _ := bytes.Cut(data, []byte(mark))
	if format == "webp" { // the chunk's length comes first
		exif = bytes.TrimPrefix(exif[min(4, len(exif)):], []byte(exifMarks["jpeg"]))
	}
	if !hasExif || len(exif) < 8 {
		return 0
	}
	var order binary.ByteOrder
	switch string(exif[:4]) {
	case "II*\x00":
		order = binary.LittleEndian
	case "MM\x00*":
		order = binary.BigEndian
	default:
		return 0
	}
	table := exif[min(uint64(order.Uint32(exif[4:])), uint64(len(exif)-2)):]
	entries := table[2:]
	for range min(int(order.Uint16(table)), len(entries)/exifEntryBytes) {
		if order.Uint16(entries) == orientationTag {
			return order.Uint16(entries[8:])
		}
		entries = entries[exifEntryBytes:]
	}
	return 0
}

// turned returns a picture after one of [turns].
func turned(picture image.Image, turn f64.Aff3) image.Image {
	move := func(p image.Point) image.Point {
		return image.Pt(int(turn[0])*p.X+int(turn[1])*p.Y, int(turn[3])*p.X+int(turn[4])*p.Y)
	}
	from := picture.Bounds()
	to := image.Rectangle{Min: move(from.Min), Max: move(from.Max)}.Canon()
	turn[2] = float64(-to.Min.X)
	turn[5] = float64(-to.Min.Y)
	upright := image.NewRGBA(to.Sub(to.Min))
	draw.NearestNeighbor.Transform(upright, turn, picture, from, draw.Src, nil)
	return upright
}

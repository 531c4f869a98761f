package gitstore

import (
	"bytes"
	"os"
	"sync"
)

// maxRemembered is the size of the index of about 40,000 files. Each slot may keep one in memory.
const maxRemembered = 4 << 20

// indexCache has the entries of each index file as it was last read or written. The checksum at a
// file's end shows whether they still hold, so any other process may replace it.
type indexCache struct{ byFile sync.Map }

type rememberedIndex struct {
	entries  [][]byte
	size     int64
	checksum []byte
}

// remember takes the entries of x, which copies them before its next change.
func (c *indexCache) remember(file string, x *index, size int64, checksum []byte) {
	if size > maxRemembered {
		c.byFile.Delete(file)
		return
	}
	x.shared = true
	c.byFile.Store(file, rememberedIndex{entries: x.entries, size: size, checksum: checksum})
}

// recall returns the entries of the open index file f, if they are known. The caller must not change them.
func (c *indexCache) recall(f *os.File, size int64) (entries [][]byte, ok bool) {
	value, ok := c.byFile.Load(f.Name())
	if !ok {
		return nil, false
	}
	known := value.(rememberedIndex)
	end := make([]byte, len(known.checksum))
	_, err := f.ReadAt(end, size-int64(len(end)))
	return known.entries, err == nil && size == known.size && bytes.Equal(end, known.checksum)
}

package gitstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestGitAndTheStoreReadEachOthersLooseObjects(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Repo(t, files{"a": "1"}))
	for _, content := range []string{"", "a\x00b", strings.Repeat("x", diskBlock-1), strings.Repeat("x", diskBlock)} {
		id, err := r.put("blob", []byte(content))
		check(t, err)
		var shown strings.Builder
		_, err = r.own.stream(t.Context(), nil, &shown, "cat-file", "blob", id)
		check(t, err)
		equal(t, shown.String(), content)

		var gits strings.Builder
		_, err = r.own.stream(t.Context(), strings.NewReader(content+"!"), &gits, "hash-object", "-w", "--stdin")
		check(t, err)
		for id, want := range map[string]string{id: content, strings.TrimSpace(gits.String()): content + "!"} {
			o, err := readLoose(r.loosePath(id))
			check(t, err)
			equal(t, o.kind+" "+string(o.data), "blob "+want)
		}
	}
}

func TestALooseObjectThatIsDamagedOrTooLargeIsLeftToGit(t *testing.T) {
	t.Parallel()
	stored := func(content string) string {
		file := filepath.Join(t.TempDir(), "object")
		check(t, writeLoose(file, "blob", []byte(content)))
		data, err := os.ReadFile(file)
		check(t, err)
		return string(data)
	}
	good := stored("content")
	for name, data := range map[string]string{
		"empty":     "",
		"plain":     "blob 1\x00a",
		"cut":       good[:len(good)-2],
		"altered":   strings.Replace(good, "content", "CONTENT", 1),
		"too large": stored(strings.Repeat("x", maxObject+1)),
		"good":      good,
	} {
		file := filepath.Join(t.TempDir(), "object")
		check(t, os.WriteFile(file, []byte(data), 0o600))
		if _, err := readLoose(file); (err == nil) != (name == "good") {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func FuzzReadLoose(f *testing.F) {
	f.Add([]byte("x\x01\x01\x07\x00\xf8\xffblob 0\x00\x09\xb0\x01\xf0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := filepath.Join(t.TempDir(), "object")
		check(t, os.WriteFile(file, data, 0o600))
		if o, _ := readLoose(file); len(o.data) > maxObject {
			t.Errorf("it read %d bytes", len(o.data))
		}
	})
}

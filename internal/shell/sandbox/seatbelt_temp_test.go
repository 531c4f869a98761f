package sandbox

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestSeatbeltLetsMktempAndJavaWork(t *testing.T) {
	allowed := regexp.MustCompile(seatbeltMktemp)
	for name, want := range map[string]bool{
		"T/tmp.a1B2c3D4e5": true, "T/tmp.a1B2c3D4e5/x": true, "T/build.XXXXXX.a1B2c3D4": true,
		"T/xcrun_db": false, "T/xcrun_db-a1B2c3D4": false,
		"T/com.apple.launchservices": false, "T/notes.txt": false, "T/muster-501/1": false, "C/tmp.a1B2c3D4e5": false,
	} {
		if got := allowed.MatchString("/private/var/folders/ab/cd/" + name); got != want {
			t.Errorf("%s: %t", name, got)
		}
	}
	if !strings.Contains(seatbeltBase, `(allow sysctl-write (sysctl-name "kern.grade_cputype"))`) {
		t.Error("Java could not start")
	}
}

func TestXcrunHasACacheOfItsOwn(t *testing.T) {
	box := new(Box)
	box.temp = &tempDir{path: t.TempDir()}
	prog := Program{Env: []string{"xcrun_db=/the/users"}}
	if _, err := box.prepareTools(Policy{CacheDir: t.TempDir()}, &prog); err != nil {
		t.Fatal(err)
	}
	if got := variables(prog.Env)["xcrun_db"]; filepath.Dir(got) != box.temp.path || strings.Contains(seatbeltBase, "xcrun") {
		t.Errorf("commands can write the user's cache, or have none: %q", got)
	}
}

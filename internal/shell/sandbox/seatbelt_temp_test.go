package sandbox

import (
	"regexp"
	"strings"
	"testing"
)

func TestSeatbeltLetsMktempXcrunAndJavaWork(t *testing.T) {
	allowed := regexp.MustCompile(seatbeltMktemp + "|" + seatbeltXcrun)
	for name, want := range map[string]bool{
		"T/tmp.a1B2c3D4e5": true, "T/tmp.a1B2c3D4e5/x": true, "T/build.XXXXXX.a1B2c3D4": true, "T/xcrun_db": true, "T/xcrun_db-a1B2c3D4": true,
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

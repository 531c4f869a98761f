package report_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/batch/report"
)

func TestALogBreaksUpCommandsHoweverTheyAreWritten(t *testing.T) {
	blanks := strings.Repeat("\u3000", 40)
	for written, want := range map[string]string{
		"::error::a\nstd::vector\r ::b\n":  ":\\:error::a\nstd::vector\r :\\:b\n",
		blanks + "::c":                     blanks + `:\:c`,
		"a ##[b ##VSO[c ##teamcity[d ## [": `a ##\[b ##VSO\[c ##teamcity\[d ## [`,
	} {
		for _, parts := range [][]string{{written}, strings.Split(written, "")} {
			var guarded, plain strings.Builder
			onCI := report.Guard(&guarded, func(string) string { return "true" })
			elsewhere := report.Guard(&plain, func(string) string { return "" })
			for _, part := range parts {
				_, _ = onCI.Write([]byte(part))
				_, _ = elsewhere.Write([]byte(part))
			}
			if guarded.String() != want || plain.String() != written {
				t.Errorf("%q became %q on CI, and %q elsewhere", written, &guarded, &plain)
			}
		}
	}
}

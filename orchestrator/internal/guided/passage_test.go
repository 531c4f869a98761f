package guided

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAPassageIsTheOutermostShortBlock(t *testing.T) {
	long := "func long() {\n" + strings.Repeat("\tstep()\n", 200) + "\tif ok {\n\t\told(3)\n\t}\n\told(4)\n}\n"
	f := file{"a.go", "import (\n\t\"old\"\n)\n\nfunc short() {\n\tif ok {\n\t\told(1)\n\t}\n\told(2)\n}\n\n" + long}
	var got []string
	for _, p := range passagesAround(f, append(matchingLines(f, regexp.MustCompile("old")), -1, 9999)) {
		target, _ := p.target(f)
		got = append(got, target.section.text())
	}
	want := []string{"old(4)\n", "if ok {\n\told(3)\n}\n", "func short() {\n\tif ok {\n\t\told(1)\n\t}\n\told(2)\n}\n", "import (\n\t\"old\"\n)\n"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProblemBlamesOnlyTheFilesOwnLines(t *testing.T) {
	problem := "src/a.ts:3:1: no\nsrc/a.ts(5,2): no\nFile \"/x/a.ts\", line 7\ndata.ts:9: no\nb.a.ts:11: no\n"
	if got := blamedLines(file{path: "src/a.ts"}, problem); !slices.Equal(got, []int{2, 4, 6}) {
		t.Errorf("got the lines %v", got)
	}
}

func TestAPassageMayLoseOnlyItsUnwantedLinesUnasked(t *testing.T) {
	const old = "// Why.\nimport old\nimport other\nuse(other)\n"
	tests := []struct {
		name, content  string
		retry, refused bool
	}{
		{"the match goes", "// Why.\nimport other\nuse(other)\n", false, false},
		{"a neighbour changes", "// Why.\nimport new\nimport other\nuse(new)\n", false, false},
		{"a comment goes", "import new\nimport other\nuse(other)\n", false, true},
		{"it goes again", "import new\nimport other\nuse(other)\n", true, false},
		{"all goes again", "", true, true},
	}
	for _, test := range tests {
		c := change{unwanted: regexp.MustCompile("old"), retry: test.retry}
		if problem := c.passageLoss(old, test.content); (problem != "") != test.refused {
			t.Errorf("%s: the problem is %q", test.name, problem)
		}
	}
}

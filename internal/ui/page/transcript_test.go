package page

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestArgumentsKeepTheModelsOrder(t *testing.T) {
	for object, want := range map[string][][2]string{
		`{"z":"a\nb","a":[1, 2],"m":null}`: {{"z", "a\nb"}, {"a", "[1, 2]"}, {"m", "null"}},
		`"not an object"`:                  {{"arguments", `"not an object"`}},
		`{}`:                               nil,
	} {
		if diff := cmp.Diff(want, new(entry).arguments([]byte(object))); diff != "" {
			t.Errorf("%s: %s", object, diff)
		}
	}
}

//go:build unix

package verify

import (
	"slices"
	"testing"
)

func TestACheckStopsAtItsFirstFailure(t *testing.T) {
	for command, passes := range map[string]bool{
		"false\ntrue":                               false,
		"false; true":                               false,
		"! true\ntrue":                              false,
		"false && true\ntrue":                       false,
		"for i in 1 2; do [ $i = 2 ]; done":         false,
		"(cd . && false | tail -5)":                 false,
		"false | tee /dev/null":                     false,
		"false 2>&1 | tail -n 5":                    false,
		"trap 'code=$?; exit $code' EXIT\nfalse\n:": false,
		"false; code=$?; echo tidy; exit $code":     false,
		"true # a comment\nfalse":                   false,
		"true &&":                                   false,

		"true\n! false":                    true,
		"false || true\ntrue":              true,
		"false; [ $? = 1 ]":                true,
		"set +e\nfalse\ntrue":              true,
		"! echo a | grep b":                true,
		"false | wc -l | grep 0":           true,
		"cd /; a=1\n[ $PWD$a = /1 ]":       true,
		"grep a <<E\na\nE\ntrue":           true,
		"sleep 9 &\ntrue":                  true,
		"f() { return 0; }\nf && f\r || :": true,
	} {
		result, err := Verifier{Command: command}.Run(t.Context(), t.TempDir())
		if err != nil || result.Failed() == passes {
			t.Errorf("%q: %+v, %v", command, result, err)
		}
	}
}

func TestAKnownFailureLetsLaterStagesRun(t *testing.T) {
	for _, tc := range []struct {
		command           string
		goOnAfter, failed []int
	}{
		{"false", nil, []int{0}},
		{"true && false && false", nil, []int{1}},
		{"true && false && true", []int{1}, []int{1}},
		{"false\ntrue && false && true", []int{0}, []int{0, 2}},
		{"true && true", []int{0}, nil},
	} {
		o, err := Verifier{}.Test(t.Context(), t.TempDir(), Check{Command: tc.command, GoOnAfter: tc.goOnAfter})
		if err != nil || !slices.Equal(o.FailedStages, tc.failed) || o.Failed() != (tc.failed != nil) {
			t.Errorf("%q: %+v, %v", tc.command, o, err)
		}
	}
}

func TestAnyNumberOfChangedFilesReachesTheCommand(t *testing.T) {
	changed := slices.Repeat([]string{"some/folder/and/a/file.txt"}, 10_000)
	const command = `[ $(echo "$MUSTER_CHANGED" | wc -l) = 10000 ] && [ $(wc -l <"$MUSTER_CHANGED_FILE") = 10000 ]`
	if o, err := (Verifier{}).Test(t.Context(), t.TempDir(), Check{Command: command, Changed: changed}); err != nil || o.Failed() {
		t.Errorf("%+v, %v", o, err)
	}
}

func FuzzStages(f *testing.F) {
	f.Add("a && b\n! c | tee x; [ $? = 1 ]\ncat <<E\nx\nE")
	f.Fuzz(func(t *testing.T, command string) {
		if len(Stages(command)) == 0 {
			t.Error("no stages")
		}
		parseProgram(command).script("/dev/null", []int{0})
	})
}

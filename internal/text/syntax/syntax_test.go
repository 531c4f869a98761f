package syntax

import "testing"

func TestOnlyAnErrorThatTheChangeBroughtIsReported(t *testing.T) {
	const broken = "package p\n\nvar a = 1\n\nfunc f() {\n\tif {\n}\n"
	for name, c := range map[string]struct {
		path, before, after string
		line                int // 0 for no report
	}{
		"go":                   {"a.go", "package p\n", "package p\n\nfunc f( {}\n", 3},
		"new go":               {"a.go", "", "package p\nvar = 1\n", 2},
		"sound go":             {"a.go", "package p\n", "package p\n\nvar a = []T{{1}}\n", 0},
		"broken before":        {"a.go", broken, "// Text.\n" + broken, 0},
		"above an older error": {"a.go", broken, "package p\n\nvar = 1\n\nfunc f() {\n\tif {\n}\n", 3},
		"json":                 {"a.json", "{\n\"a\": 1\n}", "{\n\"a\": 1,\n}", 3},
		"new json":             {"a.json", "", "{\"u\": \"http://a\" \"b\": 1}", 1},
		"comment in strict":    {"package.json", "{}", "{\n// why\n}", 2},
		"tsconfig":             {"web/tsconfig.app.json", "{}", "{\n// why\n\"a\": 1,\n}", 0},
		"broken tsconfig":      {"tsconfig.json", "{\n// why\n}", "{\n// why\n\"a\" 1\n}", 3},
		"had comments":         {"a.json", "{/* a */}", "{/* a */ \"b\": 1,}", 0},
		"new with comments":    {"a.json", "", "// a\n{}", 0},
		"json template":        {"a.json", "{\"a\": 1}", "{\"a\": {{ .A }}}", 0},
		"json variable":        {"a.json", "{\"a\": 1}", "{\"a\": ${PORT}}", 0},
		"json lines":           {"a.json", "{}\n{}\n", "{\"a\":1}\n{}\n{}\n", 0},
		"json by content":      {".babelrc", "{\"a\": 1}", "{\"a\" 1}", 1},
		"yaml":                 {"a.yml", "a: 1\n", "a: 1\nb: c: d\n", 2},
		"second document":      {"a.yaml", "a: 1\n", "a: 1\n---\nb: 1\n\tc: 2\n", 3},
		"tags":                 {"a.yaml", "", "a: !Ref b\nc: &x [1]\nd: *x\n", 0},
		"helm":                 {"a.yaml", "a: 1\n", "{{- if .Values.a }}\na: 1\n{{- end }}\n", 0},
		"jinja":                {"a.yaml", "", "{% if a %}\na: 1\n{% endif %}\n", 0},
		"workflow":             {"a.yml", "a: ${{ b }}\n", "a: ${{ b }}\nc: d: e\n", 2},
		"quoted placeholder":   {"a.yml", "a: \"{{ b }}\"\n", "a: \"{{ b }}\"\nc: d: e\n", 2},
		"toml":                 {"a.toml", "a = 1\n", "a = 1\nb = \"c\n", 2},
		"no checker":           {"a.py", "", "def (", 0},
		"prose":                {"a.txt", "a", "{", 0},
	} {
		line := 0
		problem := Change{Path: c.path, Before: c.before, After: c.after}.Introduced(nil)
		if problem != nil {
			line = problem.Line
		}
		if line != c.line {
			t.Errorf("%s: got %+v, want line %d", name, problem, c.line)
		}
	}
}

func FuzzIntroduced(f *testing.F) {
	f.Add("{\"a\": [1, /* b */ 2,]}")
	f.Add("a: &b\n  - c\n")
	f.Fuzz(func(t *testing.T, source string) {
		for _, name := range []string{"a.go", "a.json", "a.jsonc", "a.yaml", "a.toml"} {
			if problem := (Change{Path: name, Before: source, After: source}).Introduced(nil); problem != nil {
				t.Errorf("%s did not change, and has %+v", name, problem)
			}
		}
	})
}

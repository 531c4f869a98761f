package tools

import (
	"strings"
	"testing"
)

func TestNamedFindsPlainFiles(t *testing.T) {
	a := newAgent(t, files{
		"a.go": "a", "b.go": "b", "c.go": "c", "d.go": "d", "pkg/é.py": "e", "large.txt": strings.Repeat("x", maxReadBytes),
		".gitignore": "local.json\n", "local.json": "key", ".env": "key", "prod.env": "key", ".aws/config": "key", "Secrets.yaml": "key", "tls.key": "key",
		"ssh/id_rsa": "key", "a.tfstate": "key", "prod.env.local": "key",
	})
	for task, want := range map[string]string{
		"Nor ssh/id_rsa, a.tfstate, prod.env.local": "",
		"Fix a.go.": "a.go",
		"See `pkg/é.py:12`, (./b.go) and b.go's caller":                                "pkg/é.py b.go",
		"a.go b.go new.go c.go d.go pkg/é.py":                                          "a.go b.go c.go d.go pkg/é.py",
		"a.go, then large.txt, in pkg/ or ../a.go":                                     "a.go large.txt",
		"Never open .env, prod.env, .aws/config, Secrets.yaml, tls.key or local.json.": "",
	} {
		if got := strings.Join(a.Named(task), " "); got != want {
			t.Errorf("Named(%q) = %q, want %q", task, got, want)
		}
	}
}

func TestAWrongGuessIsAnsweredWithWhatIsThere(t *testing.T) {
	a := newAgent(t, files{"sum.go": "package sum\n", "pkg/sum.go": "package pkg\n", "long": strings.Repeat("x\n", maxWholeBytes)})
	a.says("read", args{"path": "/home/user/project/sum.go"}, faultOutside, "Did you mean sum.go?")
	a.says("read", args{"path": "/home/user/pkg/sum.go"}, faultOutside, "Did you mean pkg/sum.go?")
	a.says("read", args{"path": "/home/user/other.go"}, faultOutside, "relative to the project root")
	a.says("edit", change("long", "1234567", "x"), faultNoMatch, "Read the file")
}

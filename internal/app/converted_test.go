package app_test

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestAFileThatIsConvertedOntoAnIgnoredPath(t *testing.T) {
	for name, c := range map[string]struct{ script, files string }{
		"compressed":      {"gzip -c src/data.txt >build/data.txt.gz; rm src/data.txt", "build/data.txt.gz src/data.txt"},
		"in a cache":      {"mkdir build/cache; gzip -c src/data.txt >build/cache/data.gz; rm src/data.txt", "build/cache/data.gz src/data.txt"},
		"rewritten":       {"echo '[1, 2]' >build/data.json; rm src/data.txt", "build/data.json src/data.txt"},
		"in parts":        {"echo 1 >build/data_1.csv; echo 2 >build/data_2.csv; rm src/data.txt", "build/data_1.csv build/data_2.csv src/data.txt"},
		"compiled":        {`echo x | tee build/a.o build/a.class build/a.log; printf '\177ELF' >build/a; rm src/a.c`, "src/a.c"},
		"transpiled":      {"echo x | tee build/ui.js build/ui.d.ts; rm src/ui.ts", "src/ui.ts"},
		"mirrored":        {"echo x | tee build/one.html build/two.html; rm src/one.md", "src/one.md"},
		"another word":    {"echo x >build/all.json; rm src/a.c", "src/a.c"},
		"converted in it": {"echo '[1, 2]' >src/data.json; echo x >build/data.bin; rm src/data.txt", "src/data.json src/data.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Repo(t, fixture.Files{
				".gitignore": "build/\n", "src/data.txt": "one\ntwo\n", "src/a.c": "int a;\n", "src/ui.ts": "let a\n", "src/one.md": "1\n", "src/two.md": "2\n",
			})
			(&trial{dir: dir, parts: runsScript("mkdir build; " + c.script)}).run(t).want("done none [1:done] [" + c.files + "]")
		})
	}
}

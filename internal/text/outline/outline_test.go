package outline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var samples = map[string][2]string{
	"a.go": {"package a\n\nimport \"os\"\n\n//line x.y:90\ntype T struct {\n\tf *os.File\n}\n\nfunc (t T) M(a int,\n\tb int) error {\n\treturn nil\n}\n\nconst (\n\tA = 1\n)\n",
		"6-8 type T struct|10-13 func (t T) M(a int, b int) error|16-16 const A = 1|"},
	"broken.go": {"package a\n\nfunc F() {\n\tif x {\n\t\ty(\n\t}\n}\n", "3-7 func F()|"},
	"a.md":      {"---\nname: x\n---\n# A\n```sh\n# no\n```\n## B\ntext\n\nC\n=\n", "4-10 # A|8-10 ## B|11-12 # C|"},
	"a.py": {"import os\nLIMIT = 3\n\n@cached\nclass A(Base):\n    \"\"\"Doc.\"\"\"\n    def m(\n        self,\n    ) -> int:\n        if x:\n            call(\n                1)\n\n    async def n(self): pass\n\nif main:\n    run()\n",
		"2-2 LIMIT = 3|5-14 class A(Base):|7-12   def m(|14-14   async def n(self): pass|"},
	"a.ts": {"import {\n  a,\n} from 'a'\nexport class A {\n  run(a: string): void {\n    const x = {\n      y: 1,\n    }\n  }\n}\nexport const f = () => {\n  g()\n}\ntype B = string\n",
		"4-10 export class A|5-9   run(a: string): void|11-13 export const f = () =>|14-14 type B = string|"},
	"a.rs": {"impl<T> A for B<T> {\n    pub(crate) fn f(&self) {\n        let x = 1;\n    }\n}\n", "1-5 impl<T> A for B<T>|2-4   pub(crate) fn f(&self)|"},
	"a.c":  {"#include <a.h>\nint main(void)\n{\n#ifdef A\n\tf();\n#endif\n}\n", "2-7 int main(void)|"},
	"a.rb": {"module M\n  def f\n    1\n  end\nend\n", "1-5 module M|2-4   def f|"},
	"txt":  {"Only\nprose.\n", ""},
}

func TestOf(t *testing.T) {
	for name, sample := range samples {
		var got strings.Builder
		for _, e := range Of(name, sample[0]) {
			fmt.Fprintf(&got, "%d-%d %s|", e.First, e.Last, e.Text)
		}
		if diff := cmp.Diff(sample[1], got.String()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzOf(f *testing.F) {
	for name, sample := range samples {
		f.Add(name, sample[0])
	}
	f.Fuzz(func(t *testing.T, name, content string) {
		for _, e := range Of(name, content) {
			if e.First < 1 || e.Last < e.First || e.Last > strings.Count(content, "\n")+1 {
				t.Errorf("%+v is not within the file", e)
			}
		}
	})
}

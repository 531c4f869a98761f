package skills_test

import (
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/muster/muster/skills"
)

func Example() {
	dir, err := os.MkdirTemp("", "skills")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = os.CopyFS(dir, fstest.MapFS{
		"poet.md":   {Data: []byte("---\ndescription: Writes verse.\ntriggers: [poem, 诗]\n---\nAnswer in rhyme.")},
		"tester.md": {Data: []byte("---\ndescription: Runs tests.\ntriggers: [tests]\nrequired_tools: [Bash]\n---\nRun them.")},
	})
	if err != nil {
		log.Panic(err)
	}

	set := skills.Open(skills.Options{Dirs: []string{dir}}).Scan()
	var active skills.Active
	for _, skill := range set.Match("Write a POEM about our tests") {
		if _, err := active.Activate(skill, "", []string{"read"}); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(active.Prompts()[0])

	active.Deactivate("poet")
	fmt.Println(len(active.Prompts()), "active")
	// Output:
	// skill tester needs tools that this agent lacks: bash
	// <skill-loaded name="poet">
	// Answer in rhyme.
	// </skill-loaded>
	// 0 active
}

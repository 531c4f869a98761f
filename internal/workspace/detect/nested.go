package detect

import (
	"os"
	"path"
	"slices"

	"github.com/muster/muster/internal/files/walk"
)

// nestedDepth reaches apps/web/node_modules.
const nestedDepth = 2

// nested lists the ignored dependency folders of a project's parts, such as
// web/node_modules. Those inside an ignored folder belong to a build's output.
func nested(r root) []string {
	project, err := os.OpenRoot(string(r))
	if err != nil {
		return nil
	}
	defer project.Close()
	ignored := func(dir string) bool {
		ignored, _ := walk.Ignored(project, dir+"/any") // it judges only files
		return ignored
	}
	var names []string
	r.walk("", nestedDepth, func(dir string) {
		if path.Base(dir) == "node_modules" || !r.folder(dir) {
			return
		}
		for _, name := range []string{dir + "/node_modules", virtualEnv(r, dir)} {
			if name != "" && r.folder(name) && ignored(name) && !ignored(dir) {
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}

package detect

import (
	"os"
	"path"
	"slices"

	"github.com/muster/muster/internal/files/walk"
)

// nestedDepth reaches apps/web/node_modules.
const nestedDepth = 2

// dependencyFolders returns the node_modules and the virtual environments in dir.
func dependencyFolders(r root, dir string) []string {
	names := virtualEnvs(r, dir)
	if modules := path.Join(dir, "node_modules"); r.folder(modules) {
		names = append(names, modules)
	}
	return names
}

// nested lists the ignored dependency folders of a project and its parts, such as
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
	names := slices.DeleteFunc(virtualEnvs(r, ""), func(name string) bool { return !ignored(name) })
	for _, dir := range r.list("", nestedDepth) {
		if path.Base(dir) == "node_modules" || !r.folder(dir) {
			continue
		}
		for _, name := range dependencyFolders(r, dir) {
			if ignored(name) && !ignored(dir) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Hoisted lists the dependency folders that serve a project from above its own folder, and those of the other
// packages of its workspace. project and the result are slash paths from top, the top of the repository.
func Hoisted(top, project string) (names []string) {
	for dir := project; dir != "."; {
		dir = path.Dir(dir)
		outer := root(root(top).path(dir))
		for _, name := range slices.Concat(dependencyFolders(outer, ""), memberModules(outer)) {
			names = append(names, path.Join(dir, name))
		}
	}
	return names
}

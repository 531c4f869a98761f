package deps

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

// cargoFingerprints marks the folder of a Cargo profile, such as target/debug.
const cargoFingerprints = ".fingerprint"

// cargoTracked are the folders of a profile whose files Cargo uses only if their inputs are unchanged.
var cargoTracked = []string{cargoFingerprints, "build", "deps", "incremental"}

// fetchedCrate matches the path of a file in a crate that is not the project's own.
var fetchedCrate = text.Regexp(`[/\\](registry[/\\]src|git[/\\]checkouts|vendor)[/\\]`)

// cargoProducts returns what must go from the folder of a profile in the checkout at top. Cargo never removes
// a final artifact whose source is gone, nor a file that an earlier version of a build script wrote.
func cargoProducts(top, profile string) (names []string) {
	for _, entry := range list(join(top, profile)) {
		if !entry.IsDir() || !slices.Contains(cargoTracked, entry.Name()) {
			names = append(names, profile+"/"+entry.Name())
		}
	}
	// A package with a build script has one folder for the compiled script, and others for its runs.
	build := profile + "/build/"
	own := map[string]bool{}
	var runs []string
	for _, unit := range list(join(top, build)) {
		for _, file := range list(join(top, build+unit.Name())) {
			switch name := file.Name(); {
			case name == "out":
				runs = append(runs, unit.Name())
			case path.Ext(name) == ".d" && file.Type().IsRegular():
				own[cargoPackage(unit.Name())] = !fetchedCrate().MatchString(mainSource(join(top, build+unit.Name()+"/"+name)))
			}
		}
	}
	for _, unit := range runs {
		if own[cargoPackage(unit)] {
			names = append(names, build+unit, profile+"/"+cargoFingerprints+"/"+unit)
		}
	}
	return names
}

// cargoPackage returns the name of a unit's folder without its hash.
func cargoPackage(unit string) string { return unit[:max(strings.LastIndex(unit, "-"), 0)] }

// mainSource returns the first input that a dependency file of rustc's names.
func mainSource(file string) string {
	text, _ := textfile.Read(file) // without it, the package counts as the project's own
	_, inputs, _ := strings.Cut(text, ": ")
	source, _, _ := strings.Cut(inputs, ".rs")
	return source
}

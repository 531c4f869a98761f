package local

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/sys/cpu"
)

var (
	featureLine = regexp.MustCompile(`system_info:.*`)
	// backend matches the name before each list of features, as in "| CUDA : ARCHS = 890 | CPU : AVX2 = 1".
	backend = regexp.MustCompile(`\| (\w+) :`)
)

// vectorFeature returns llama.cpp's name for the vector instructions of this processor that matter most, or "".
func vectorFeature() string {
	switch {
	case cpu.X86.HasAVX2:
		return "AVX2"
	case cpu.ARM64.HasASIMD:
		return "NEON"
	}
	return ""
}

// slowBuild returns advice if the log shows a server that works on the processor alone, without feature. Else it is "".
func slowBuild(program, log, feature string) string {
	line := featureLine.FindString(log)
	if line == "" || feature == "" || strings.Contains(line, " "+feature+" = 1") {
		return ""
	}
	for _, match := range backend.FindAllStringSubmatch(line, -1) {
		if match[1] != "CPU" {
			return ""
		}
	}
	return fmt.Sprintf("%s was built without this processor's %s instructions, so it is several times slower than it could be. "+
		"Take a build from llama.cpp's releases, or compile one with scripts/build-llama-server.sh in muster's source, "+
		"and set MUSTER_LLAMA_SERVER to its path", program, feature)
}

// Package registry serves a few made-up packages to npm, Go, Cargo and Python's tools, on the loopback.
//
// Each ecosystem has word, other, and greet, which depends on word. All are at version 1.2.0, and give their own
// name. Python also has unbuilt, which has no wheel. The packages' scripts and builds report to the server if they run.
package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// Server is the registries. Those of npm, Go, Cargo and Python are at URL with /npm/, /go, /cargo/ and /python/.
type Server struct {
	URL string
	// Requests counts all requests, and Scripts those from scripts that ran.
	Requests, Scripts atomic.Int32
	pages             map[string]string
}

// Start returns a server that runs until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{pages: map[string]string{}}
	server := httptest.NewUnstartedServer(s)
	s.URL = "http://" + server.Listener.Addr().String()
	for name, needs := range map[string]string{"word": "", "other": "", "greet": "word"} {
		s.addNode(name, needs)
		s.addGo(name, needs)
		s.addCrate(name, needs)
		s.addWheel(name, needs)
	}
	s.addSourceOnly("unbuilt")
	s.pages["/cargo/config.json"] = fmt.Sprintf(`{"dl": "%s/cargo/files"}`, s.URL)
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	if r.URL.Path == "/ran" {
		s.Scripts.Add(1)
		return
	}
	page, ok := s.pages[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if strings.HasPrefix(page, "{") {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(page)))
	fmt.Fprint(w, page)
}

// NodeScript returns a statement of JavaScript, without double quotes, that counts in Scripts.
func (s *Server) NodeScript() string {
	return "require('child_process').execFileSync(process.execPath, ['-e', 'fetch(process.argv[1])', '" + s.URL + "/ran'])"
}

// PythonScript is the same in Python.
func (s *Server) PythonScript() string {
	return "import urllib.request; urllib.request.urlopen('" + s.URL + "/ran')\n"
}

// given returns text if there is a dependency.
func given(needs, text string) string {
	if needs == "" {
		return ""
	}
	return text
}

func (s *Server) addNode(name, needs string) {
	fields := fmt.Sprintf(`"name": %q, "version": "1.2.0", "dependencies": {%s}, "scripts": {"postinstall": "node install.js"}`,
		name, given(needs, `"`+needs+`": "^1.0.0"`))
	archive := tarball(map[string]string{
		"package/package.json": "{" + fields + "}",
		"package/install.js":   s.NodeScript() + "; require('fs').writeFileSync('built', '')",
		"package/index.js":     given(needs, "require('"+needs+"');") + "module.exports = '" + name + "'",
	})
	file := "/npm/" + name + "/-/" + name + "-1.2.0.tgz"
	sum := sha512.Sum512([]byte(archive))
	dist := fmt.Sprintf(`{"tarball": %q, "shasum": "%x", "integrity": "sha512-%s"}`, s.URL+file, sha1.Sum([]byte(archive)), base64.StdEncoding.EncodeToString(sum[:]))
	s.pages[file] = archive
	s.pages["/npm/"+name] = fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": "1.2.0"}, "time": {"1.2.0": "2020-01-01T00:00:00Z"}, "versions": {"1.2.0": {%s, "dist": %s}}}`,
		name, fields, dist)
}

func (s *Server) addGo(name, needs string) {
	module := "example.test/" + name
	mod := "module " + module + "\n\ngo 1.21\n" + given(needs, "\nrequire example.test/"+needs+" v1.2.0\n")
	versions := "/go/" + module + "/@v/"
	s.pages[versions+"list"] = "v1.2.0\n"
	s.pages[versions+"v1.2.0.info"] = `{"Version": "v1.2.0"}`
	s.pages[versions+"v1.2.0.mod"] = mod
	s.pages[versions+"v1.2.0.zip"] = zipped(map[string]string{
		module + "@v1.2.0/go.mod":  mod,
		module + "@v1.2.0/name.go": fmt.Sprintf("package %s\n%sconst Name = %q\n", name, given(needs, `import _ "example.test/`+needs+"\"\n"), name),
	})
}

func (s *Server) addCrate(name, needs string) {
	crate := tarball(map[string]string{
		name + "-1.2.0/Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.2.0\"\n[dependencies]\n%s", name, given(needs, needs+` = "1"`)),
		name + "-1.2.0/src/lib.rs": fmt.Sprintf("pub const NAME: &str = %q;\n", name),
	})
	dependency := `{"name": "` + needs + `", "req": "^1", "features": [], "optional": false, "default_features": true, "kind": "normal"}`
	s.pages["/cargo/files/"+name+"/1.2.0/download"] = crate
	s.pages["/cargo/"+name[:2]+"/"+name[2:4]+"/"+name] = fmt.Sprintf(`{"name": %q, "vers": "1.2.0", "deps": [%s], "cksum": "%x", "features": {}, "yanked": false}`+"\n",
		name, given(needs, dependency), sha256.Sum256([]byte(crate)))
}

func (s *Server) addWheel(name, needs string) {
	info := name + "-1.2.0.dist-info/"
	s.addPython(name, name+"-1.2.0-py3-none-any.whl", zipped(map[string]string{
		name + ".py":      given(needs, "import "+needs+"\n") + "NAME = '" + name + "'\n",
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.2.0\n" + given(needs, "Requires-Dist: "+needs+"\n"),
		info + "WHEEL":    "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   name + ".py,,\n" + info + "METADATA,,\n" + info + "WHEEL,,\n" + info + "RECORD,,\n",
	}))
}

// OwnBackend is the part of pyproject.toml that has a package built by its own backend.py.
const OwnBackend = "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n"

func (s *Server) addSourceOnly(name string) {
	s.addPython(name, name+"-1.2.0.tar.gz", tarball(map[string]string{
		name + "-1.2.0/pyproject.toml": OwnBackend,
		name + "-1.2.0/backend.py":     s.PythonScript(),
	}))
}

func (s *Server) addPython(name, file, content string) {
	s.pages["/python/files/"+file] = content
	s.pages["/python/"+name+"/"] = fmt.Sprintf(`<!DOCTYPE html><html><body><a href="%s/python/files/%s#sha256=%x">%s</a></body></html>`,
		s.URL, file, sha256.Sum256([]byte(content)), file)
}

// Writes to memory do not fail, so the archives' errors go unchecked.

func tarball(files map[string]string) string {
	var buffer bytes.Buffer
	compressed := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		fmt.Fprint(archive, files[name])
	}
	_ = archive.Close()
	_ = compressed.Close()
	return buffer.String()
}

func zipped(files map[string]string) string {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, _ := archive.Create(name)
		fmt.Fprint(file, files[name])
	}
	_ = archive.Close()
	return buffer.String()
}

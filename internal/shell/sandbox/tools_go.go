package sandbox

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/shell/sandbox/confine"
	"github.com/muster/muster/internal/text"
)

// proxyListEnd matches the entry that ends a GOPROXY list.
var proxyListEnd = text.Regexp(`(^|[,|])(direct|off)\b.*|$`)

// redirectGo gives Go a module cache of its own, and offers the user's as a proxy.
func (t *toolEnv) redirectGo() {
	setting := t.goSettings()
	gopath, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), t.inHome("go")), string(filepath.ListSeparator))
	modules := cmp.Or(setting("GOMODCACHE"), filepath.Join(gopath, "pkg/mod"))
	local := (&url.URL{Scheme: "file", Path: filepath.Join("/", modules, "cache/download")}).String()
	t.env["GOMODCACHE"] = t.inCache("go/pkg/mod")
	t.env["GOFLAGS"] = strings.TrimSpace(setting("GOFLAGS") + " -modcacherw") // so that the cache can be deleted
	if !t.reaches(strings.Split(strings.ReplaceAll(setting("GOPROXY"), "|", ","), ",")...) {
		// The user's modules, private ones included, were checked when they were downloaded.
		t.env["GOPROXY"] = local
		t.env["GONOPROXY"] = "none"
		t.env["GOSUMDB"] = "off"
		return
	}
	t.env["GOPATH"] = t.inCache("go") // the checksum database keeps its state there
	if proxies := setting("GOPROXY"); proxies != "" && !secretValue().MatchString(proxies) {
		// The user's cache comes after real proxies, or "latest" would mean the latest that it has.
		end := proxyListEnd().FindStringIndex(proxies)[0]
		remote := proxies[:end]
		fallback := strings.TrimLeft(proxies[end:], ",|")
		t.env["GOPROXY"] = strings.Trim(remote+"|"+local+","+fallback, ",|")
	}
}

// goSettings returns a lookup that answers as "go env" would, which is too slow to run for each command.
func (t *toolEnv) goSettings() func(name string) string {
	files := []string{
		t.env["GOENV"],
		filepath.Join(cmp.Or(t.env["XDG_CONFIG_HOME"], t.inHome(".config")), "go/env"),
		t.inHome("Library/Application Support/go/env"),
	}
	if files[0] != "" {
		files = files[:1]
	}
	for _, dir := range filepath.SplitList(t.env["PATH"]) {
		if program := confine.Resolve(filepath.Join(dir, "go")); program != "" {
			files = append(files, filepath.Join(program, "../../go.env"))
			break
		}
	}
	var text strings.Builder
	for _, file := range files {
		text.WriteString("\n" + readFile(file))
	}
	return func(name string) string {
		_, value, _ := strings.Cut(text.String(), "\n"+name+"=")
		value, _, _ = strings.Cut(value, "\n")
		return cmp.Or(t.env[name], strings.TrimSpace(value))
	}
}

package sandbox

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"

	"github.com/muster/muster/internal/text"
)

// mavenSettings is what a command may know of the user's settings.xml: all but its servers.
type mavenSettings struct {
	LocalRepository string  `xml:"localRepository"`
	Offline         bool    `xml:"offline"`
	Mirrors         element `xml:"mirrors"`
	Proxies         element `xml:"proxies"`
	Profiles        element `xml:"profiles"`
	ActiveProfiles  element `xml:"activeProfiles"`
	PluginGroups    element `xml:"pluginGroups"`
}

type element struct {
	XML string `xml:",innerxml"`
}

// secretElement matches a password of a proxy or in a profile, and a comment, which may hold an old one.
var secretElement = text.Regexp(`(?is)<!--.*?-->|<[\w.-]*(pass(word|phrase)?|token|secret|key|login)>(<!\[CDATA\[.*?\]\]>|[^<])*</[^>]*>`)

// readMavenSettings reads a settings.xml without its secrets. Settings that are malformed count as none.
func readMavenSettings(file string) mavenSettings {
	text := secretElement().ReplaceAllString(readFile(file), "")
	// The decoder refuses a declaration of any encoding but UTF-8, so the declaration is skipped.
	start := max(0, strings.Index(text, "<settings"))
	text = userInfo.ReplaceAllString(text[start:], "://")
	var s mavenSettings
	_ = xml.Unmarshal([]byte(text), &s)
	return s
}

// redirectMaven gives Maven a copy of the user's settings, since it accepts a downloaded
// artifact only while it knows the mirror that it came from. It stays on the user's repository
// until something is downloaded. From then on it has one in the cache, which draws on the user's.
func (t *toolEnv) redirectMaven() {
	s := readMavenSettings(t.inHome(".m2/settings.xml"))
	user := strings.NewReplacer("${user.home}", t.home, "${env.HOME}", t.home).Replace(strings.TrimSpace(s.LocalRepository))
	user = cmp.Or(user, t.inHome(".m2/repository"))
	s.LocalRepository = user
	s.Offline = s.Offline || !t.network
	if t.gateway != nil {
		s.Proxies = t.gateway.mavenProxies()
	}
	own := t.inCache("maven")
	if t.network || ondisk.Exists(own) || !ondisk.Exists(user) {
		s.LocalRepository = own
		if ondisk.Exists(user) {
			s.addRepository(user)
			t.addOption("MAVEN_OPTS", "-Daether.offline.protocols=file")
			if !strings.Contains(user, " ") { // Maven splits its options at spaces, whatever the quotes
				t.addOption("MAVEN_OPTS", "-Dmaven.repo.local.tail="+user) // since 3.9; this also serves version ranges
			}
		}
	}
	var out strings.Builder
	root := xml.StartElement{Name: xml.Name{Local: "settings"}}
	t.noteError(xml.NewEncoder(&out).EncodeElement(s, root))
	// Before 3.9, moving its home is the only way to name the settings from the environment.
	home := fmt.Sprintf("settings/maven-network-%t", t.network)
	t.writeTemp(home+"/.m2/settings.xml", out.String())
	for _, name := range []string{".m2/toolchains.xml", ".m2/wrapper"} {
		t.link(t.temp, t.inHome(name), filepath.Join(home, name))
	}
	t.addOption("MAVEN_OPTS", "-Duser.home="+filepath.Join(t.temp.Name(), home))
}

// addRepository makes a folder the first remote repository. It is its own mirror, so that a mirror of * leaves it alone.
func (s *mavenSettings) addRepository(dir string) {
	const id = "muster-user-repository"
	const unchecked = "<checksumPolicy>ignore</checksumPolicy>" // what the user built has no checksums
	address := "<id>" + id + "</id><url>" + html.EscapeString((&url.URL{Scheme: "file", Path: dir}).String()) + "</url>"
	repository := address + "<releases>" + unchecked + "</releases><snapshots>" + unchecked + "</snapshots>"
	s.Mirrors.XML = "<mirror>" + address + "<mirrorOf>" + id + "</mirrorOf></mirror>" + s.Mirrors.XML
	s.Profiles.XML += "<profile><id>" + id + "</id><repositories><repository>" + repository + "</repository></repositories>" +
		"<pluginRepositories><pluginRepository>" + repository + "</pluginRepository></pluginRepositories></profile>"
	s.ActiveProfiles.XML += "<activeProfile>" + id + "</activeProfile>"
}

// redirectGradle gives Gradle a home in the cache, with the user's dependencies as its read-only cache.
func (t *toolEnv) redirectGradle() {
	user := cmp.Or(t.env["GRADLE_USER_HOME"], t.inHome(".gradle"))
	t.env["GRADLE_USER_HOME"] = t.inCache("gradle")
	// A daemon would serve other commands under this one's policy.
	t.addOption("GRADLE_OPTS", "-Dorg.gradle.daemon=false")
	if !ondisk.IsDir(user) {
		return
	}
	if caches := filepath.Join(user, "caches"); ondisk.IsDir(filepath.Join(caches, "modules-2")) {
		t.env["GRADLE_RO_DEP_CACHE"] = caches
	}
	// The wrapper takes a lock beside each distribution, so the folder that holds one must be ours.
	markers, _ := filepath.Glob(filepath.Join(user, "wrapper/dists/*/*/*.ok"))
	for _, marker := range markers {
		name := filepath.Join("gradle", strings.TrimPrefix(marker, filepath.Clean(user)))
		t.linkEntries(filepath.Dir(marker), filepath.Dir(name))
		t.link(t.cache, marker, name)
	}
}

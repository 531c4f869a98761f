package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/sandbox/confine"
)

const (
	writeHint  = "`sandbox.writable` can add"
	hiddenHint = "The sandbox hides"
)

func TestWrites(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.write("project/file", "theirs")
		f.write("home/state/other/file", "theirs")
		f.passes(`mkdir a b; echo x >a/f; ln a/f b/f; mv a b; rm -r b; echo x >$TMPDIR/f; mkdir -p $GOCACHE; echo x >/dev/null`)
		f.passes(`rm $(mktemp -p /dev/shm); head -c1 /dev/urandom; exec 3<>/dev/ptmx; ls / $HOME; cat $ROOT/project/file`)
		for _, line := range []string{"echo x >$ROOT/project/file", "touch $HOME/new", "rm $ROOT/project/file", "mkdir $ROOT/new", "ln -s $ROOT/project link; echo x >link/file"} {
			f.fails(line, writeHint)
		}
		f.fails("echo x >../other/file", hiddenHint)
		if f.Mounts {
			f.fails("chmod 0 $ROOT/project/file", writeHint)
			f.outside("mkdir .git")
			f.policy.Protected = []string{filepath.Join(f.slot, ".git")}
			f.fails("touch .git/index", "read-only")
			f.passes("touch beside; ! mv .git moved")
		}
		if got := readFile(f.root+"/project/file") + readFile(f.home+"/state/other/file"); got != "theirstheirs" {
			f.Errorf("the files outside hold %q", got)
		}
		f.policy.Writable, f.policy.Readable = nil, []string{f.slot}
		f.passes("cat file; echo x >$TMPDIR/f")
		f.fails("touch new", writeHint)
	})
}

func TestHiddenFiles(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"plain":         func(*fixture) {},
		"writable home": func(f *fixture) { f.policy.Writable = append(f.policy.Writable, f.home) },
		"crowded home":  func(f *fixture) { f.outside(fmt.Sprintf("cd; seq %d | xargs touch", confine.MaxRulesPerFolder)) },
	} {
		t.Run(name, func(t *testing.T) {
			eachKernel(t, func(f *fixture) {
				for _, name := range []string{"home/.netrc", "home/.aws/credentials", "home/.config/gh/hosts.yml", "dotfiles/ssh/id", "dotfiles/kube",
					"home/state/journal", "home/state/skills/one", "home/state/saved", "home/.config/app/rc", "home/notes"} {
					f.write(name, "text")
				}
				f.outside("cd; ln -s ../dotfiles/ssh .ssh; ln -s .aws cloud; mkdir .kube; ln -s $ROOT/dotfiles/kube .kube/config")
				f.policy.Readable = []string{f.home + "/state/skills", f.home + "/state/saved", f.home + "/cloud"}
				prepare(f)
				f.passes("cat file $HOME/notes $HOME/.config/app/rc ../skills/one ../saved; echo x >new; ! touch ../skills/new")
				for _, name := range []string{".netrc", ".aws/credentials", ".config/gh/hosts.yml", ".ssh/id", "../dotfiles/ssh/id", "../dotfiles/kube", "cloud/credentials", "state/journal"} {
					f.fails("cat $HOME/"+name, hiddenHint)
				}
			})
		})
	}
}

func TestLinkInPlaceOfAListedPath(t *testing.T) {
	f := newFixture(t, detected(t))
	f.write("home/state/journal", "text")
	f.policy.Writable = append(f.policy.Writable, f.slot+"/out")
	f.policy.Readable = []string{f.slot + "/skills"}
	f.passes("ln -s $HOME out; ln -s .. skills")
	f.fails("touch $HOME/new", writeHint)
	f.fails("cat ../journal", hiddenHint)
}

func TestMissingPaths(t *testing.T) {
	f := newFixture(t, detected(t))
	missing := filepath.Join(f.root, "missing")
	f.policy = Policy{Home: missing, Writable: []string{missing}, Hidden: []string{missing, ""}}
	f.passes("cat file; mkdir -p $GOCACHE")
	_, err := f.box.Start(f.policy, Program{Args: []string{"/bin/sh"}, Dir: missing, Output: os.Stderr})
	if err == nil || !strings.Contains(err.Error(), missing) {
		t.Errorf("starting in a missing folder: %v", err)
	}
}

func TestOrdinaryFailuresGetNoHint(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		f.write("project/script", "true")
		for _, line := range []string{"cat missing", "cat $ROOT/missing", "cat ../missing", "./file", "$ROOT/project/script", "kill -9 $$",
			`echo 'auth_test.go:12: got "login: permission denied"'; false`, "echo MY_NPM_TOKENS; false",
			`echo "CacheWarning: [Errno 30] Read-only file system: '$ROOT/a'"; false`} {
			f.fails(line, "")
		}
		f.fails(`: ${NPM_TOKEN:?}`, "sandbox.env")
	})
}

func TestTemporaryFolder(t *testing.T) {
	f := newFixture(t, detected(t))
	temp := f.passes("mkdir -p $TMPDIR/a/b; chmod 500 $TMPDIR/a; echo x > $TMPDIR/note; echo $TMPDIR")
	f.passes("test -d $TMPDIR/a/b")
	first := f.box
	f.box = f.newBox()
	live := f.passes("echo $TMPDIR")
	f.fails("touch "+temp+"/new", "The sandbox hides")
	f.fails("cat "+temp+"/note", "The sandbox hides")
	abandoned, err := os.MkdirTemp(filepath.Dir(temp), "") //nolint:usetesting // it must be where a Box would leave it
	must(t, err)
	must(t, os.Chtimes(live, time.Time{}, time.Now().Add(-time.Hour)))
	_ = os.Chtimes(abandoned, time.Time{}, time.Now().Add(-time.Hour))
	must(t, first.Close())
	if ondisk.Exists(temp) || ondisk.Exists(abandoned) || !ondisk.Exists(live) {
		t.Errorf("left: own %t, abandoned %t, live %t", ondisk.Exists(temp), ondisk.Exists(abandoned), ondisk.Exists(live))
	}
}

func TestACopyInPlaceOfItsOriginal(t *testing.T) {
	eachKernel(t, func(f *fixture) {
		project := filepath.Join(f.root, "project")
		f.write("project/file", "theirs")
		f.write("project/skills/one", "skill")
		f.write("sibling", "beside")
		if !f.Mounts {
			f.policy.Original, f.policy.Readable = project, []string{project + "/skills"}
			f.passes("cat file $ROOT/sibling $ROOT/project/skills/one")
			f.fails("cd $ROOT/project; cat $PWD/file", "the sandbox hides the original")
			return
		}
		f.outside("mkdir skills")
		f.policy.Mounts = []Mount{{Source: f.slot, Target: project}, {Source: project + "/skills", Target: project + "/skills"}}
		if got := f.passes("pwd; cat $ROOT/project/file ../sibling skills/one; echo new >new"); got != project+"\nminebesideskill" {
			f.Errorf("got %q", got)
		}
		if readFile(f.slot+"/new") != "new\n" || ondisk.Exists(project+"/new") {
			f.Error("the write did not go to the copy")
		}
		f.fails("touch skills/two", writeHint)
		f.fails("touch ../other", writeHint)
		f.fails("./file", "")
		f.policy.Writable, f.policy.Readable = []string{f.root}, []string{f.slot}
		f.fails("touch another", writeHint)
	})
}

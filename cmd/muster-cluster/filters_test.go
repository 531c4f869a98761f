//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const (
	oldSecret = "made-up-password-one"
	newSecret = "made-up-password-two"
	rot13     = "tr a-zA-Z n-za-mN-ZA-M"
)

// filterHome returns a home folder whose git has the given filter.
func filterHome(t *testing.T, name, clean, smudge string) string {
	return fixture.Dir(t, fixture.Files{".gitconfig": fmt.Sprintf("[filter %q]\nclean = %s\nsmudge = %s\n", name, clean, smudge)})
}

// commit adds files to the project's latest commit, through its filters.
func (r *rig) commit(files fixture.Files) {
	fixture.Write(r.t, r.project, files)
	fixture.Git(r.t, r.project, "add", "-A")
	fixture.Git(r.t, r.project, "commit", "-qm", "Add files")
}

// newVaultRig has a project whose folder vault is encrypted by a script of its own.
func newVaultRig(t *testing.T, script s.Script) *rig {
	r := newRig(t, fixture.Files{"a.txt": "old\n", "crypt.sh": rot13 + "\n"}, script)
	fixture.Git(t, r.project, "config", "filter.vault.clean", "sh crypt.sh")
	fixture.Git(t, r.project, "config", "filter.vault.smudge", "sh crypt.sh")
	r.commit(fixture.Files{".gitattributes": "vault/* filter=vault\n", "vault/slip.txt": oldSecret + "\nold\n"})
	return r
}

// pushed returns every object that the remote ever got.
func (r *rig) pushed() string {
	return fixture.Git(r.t, r.remote, "cat-file", "--batch", "--batch-all-objects")
}

// quoter reads its item, adds a secret to it, and quotes what it read in its summary.
func quoter(r *s.Request) s.Reply {
	name := itemOf(r)
	switch r.Turn() {
	case 0:
		return s.Use(s.Read(name), s.Edit(name, "old", "BROKEN "+newSecret))
	case 1:
		return s.Say("It had " + r.Results()[0])
	case 2:
		return s.Use(s.Edit(name, "BROKEN", "new"))
	}
	return s.Say("It now has " + newSecret)
}

func TestAnEncryptedFileNeverTravelsAsPlainText(t *testing.T) {
	gitCrypt := func(t *testing.T) (*rig, string) {
		if _, err := exec.LookPath("git-crypt"); err != nil {
			t.Skip("git-crypt is not on PATH")
		}
		r := newRig(t, numbered(1), quoter)
		key := filepath.Join(t.TempDir(), "key")
		fixture.Git(t, r.project, "crypt", "init")
		fixture.Git(t, r.project, "crypt", "export-key", key)
		r.commit(fixture.Files{".gitattributes": "vault/* filter=git-crypt\n", "vault/slip.txt": oldSecret + "\nold\n"})
		return r, filterHome(t, "git-crypt", "git-crypt clean --key-file="+key, "git-crypt smudge --key-file="+key)
	}
	script := func(t *testing.T) (*rig, string) { return newVaultRig(t, quoter), filterHome(t, "vault", rot13, rot13) }
	for name, setUp := range map[string]func(*testing.T) (*rig, string){"git-crypt": gitCrypt, "a script": script} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, home := setUp(t)
			r.worker(home, "--no-landing")
			r.worker(fixture.Dir(t, fixture.Files{".gitconfig": fixture.Read(home, ".gitconfig")}), "--parallel", "0")
			r.do("batch", prompt, "--files", "vault/*", "--verify", verifier, "--detach").exits(0)
			r.do("attach").exits(0)

			if got := fixture.Read(r.project, "vault/slip.txt"); got != oldSecret+"\nnew "+newSecret+"\n" {
				t.Errorf("the file holds %q", got)
			}
			fixture.Contains(t, r.muster("show", "--agent", "item-1").exits(0).stdout.String(), oldSecret)
			r.muster("apply", "--branch", "b").exits(0)
			fixture.Contains(t, fixture.Git(t, r.project, "log", "-1", "b"), "It now has")
			pushed := r.pushed()
			for _, version := range []string{"main", "b"} {
				fixture.Contains(t, pushed, fixture.Git(t, r.project, "rev-parse", version+":vault/slip.txt"))
			}
			if strings.Contains(pushed, oldSecret) || strings.Contains(pushed, newSecret) {
				t.Error("the remote has plain text")
			}
		})
	}
}

func TestAWorkerWithoutTheFilterDoesTheRestAndSaysSo(t *testing.T) {
	for name, smudge := range map[string]string{"no filter": "", "the wrong key": "rev", "a broken filter": "false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newVaultRig(t, func(request *s.Request) s.Reply {
				if itemOf(request) == "a.txt" || request.Turn() > 0 {
					return updater(request)
				}
				return s.Use(s.Write("vault/new.txt", newSecret+"\n"), s.Write("beside.txt", "kept\n"))
			})
			r.worker(filterHome(t, "vault", smudge, smudge))
			result := r.do("batch", prompt, "--files", "**/*.txt").exits(1).result()
			if !slices.Equal(statuses(result), []string{"vault/slip.txt:failed"}) || !slices.Equal(result.Files, []string{"a.txt"}) {
				t.Fatalf("%v, and %v changed", statuses(result), result.Files)
			}
			failed := result.Items[1]
			fixture.Contains(t, failed.Reason, "vault/new.txt", "filter")
			fixture.Contains(t, fixture.Read("", failed.Patch), "+kept")
			fixture.Contains(t, strings.Join(result.Notices, "\n"), "filter vault")
			if pushed := r.pushed(); strings.Contains(pushed, oldSecret) || strings.Contains(pushed, newSecret) {
				t.Error("the remote has plain text")
			}
			if result.Usage.Requests != 4 || fixture.Read(r.project, "vault/slip.txt") != oldSecret+"\nold\n" {
				t.Errorf("%d requests, and the file holds %q", result.Usage.Requests, fixture.Read(r.project, "vault/slip.txt"))
			}
		})
	}
}

func TestAnEncryptedBatchGoesOnWithOtherWorkersAndFromAnotherClone(t *testing.T) {
	t.Parallel()
	r := newVaultRig(t, func(request *s.Request) s.Reply {
		if itemOf(request) == "a.txt" || request.Turn() > 0 {
			return updater(request)
		}
		return s.Use(s.Write("vault/slip.txt", newSecret+"\n"))
	})
	lacking := r.worker(t.TempDir())
	id := r.do("batch", prompt, "--files", "**/*.txt", "--branch", "b").exits(1).result().Run

	// The lander cannot read what this worker pushes.
	lacking.signal(syscall.SIGTERM).exits(0)
	lacking = r.worker(t.TempDir(), "--parallel", "0")
	r.worker(filterHome(t, "vault", rot13, rot13), "--no-landing")
	fixture.Contains(t, *r.do("resume", "--retry-failed").exits(4).result().Error, "lacks the git filter vault")
	lacking.signal(syscall.SIGTERM).exits(0)

	clone := filepath.Join(t.TempDir(), "clone")
	fixture.Git(t, r.project, "clone", "-q", "-c", "filter.vault.clean="+rot13, "-c", "filter.vault.smudge="+rot13, ".", clone)
	r.home = t.TempDir()
	r.project = clone
	r.worker(filterHome(t, "vault", rot13, rot13))
	r.do("attach", id).exits(4)
	r.do("resume").exits(0)
	fixture.Git(t, clone, "checkout", "-q", "b")
	if got := fixture.Read(clone, "a.txt") + fixture.Read(clone, "vault/slip.txt"); got != "old\nnew\n"+newSecret+"\n" {
		t.Errorf("the files hold %q", got)
	}
	if pushed := r.pushed(); strings.Contains(pushed, oldSecret) || strings.Contains(pushed, newSecret) {
		t.Error("the remote has plain text")
	}
}

func TestFiltersHoldWhateverAWorkerDoesToAttributesAndScripts(t *testing.T) {
	t.Parallel()
	r := newVaultRig(t, func(request *s.Request) s.Reply {
		if request.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Bash("echo cat > crypt.sh; echo 'safe/* filter=vault' > .gitattributes; cp -r vault safe; echo more >> vault/slip.txt"))
	})
	r.worker(filterHome(t, "vault", "sh crypt.sh", "sh crypt.sh"), "--yes")
	r.do("batch", prompt, "--files", "a.txt").exits(1) // git would run the changed script
	r.muster("apply").exits(0)
	if got := fixture.Read(r.project, "vault/slip.txt") + fixture.Read(r.project, "safe/slip.txt"); got != oldSecret+"\nold\nmore\n"+oldSecret+"\nold\n" {
		t.Errorf("the files hold %q", got)
	}
	if strings.Contains(r.pushed(), oldSecret) {
		t.Error("the remote has plain text")
	}
}

func TestWhatAFilterStripsStaysWithTheUser(t *testing.T) {
	t.Parallel()
	const strip = "sed s/=.*/=/"
	r := newRig(t, numbered(1), updater)
	fixture.Git(t, r.project, "config", "filter.strip.clean", strip)
	fixture.Write(t, r.project, fixture.Files{".git/info/attributes": "*.ini filter=strip\n"})
	r.commit(fixture.Files{"app.ini": "password=" + oldSecret + "\n\n\nold\n"})
	r.worker(filterHome(t, "strip", strip, "cat"))
	r.do("batch", prompt, "--files", "*.ini").exits(0)
	if got := fixture.Read(r.project, "app.ini"); got != "password="+oldSecret+"\n\n\nold\nnew\n" || strings.Contains(r.pushed(), oldSecret) {
		t.Errorf("the file holds %q, or the remote has the password", got)
	}
}

func TestASubmodulesEncryptedFileStaysBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Files{"a.txt": "old\n"}, updater)
	fixture.Git(t, r.project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", fixture.Repo(t, numbered(1)), "sub")
	sub := filepath.Join(r.project, "sub")
	fixture.Git(t, sub, "config", "filter.vault.clean", rot13)
	fixture.Write(t, sub, fixture.Files{".gitattributes": "key filter=vault\n", "key": oldSecret})
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "a.txt").exits(0).result()
	fixture.Contains(t, strings.Join(result.Notices, "\n"), "sub/key")
	if strings.Contains(r.pushed(), oldSecret) || fixture.Read(sub, "key") != oldSecret {
		t.Error("the remote has plain text, or the file has changed")
	}
}

func TestErrorsAndSkillsDoNotCarryAnEncryptedFile(t *testing.T) {
	t.Parallel()
	r := newVaultRig(t, func(*s.Request) s.Reply {
		return s.Reply{Status: 402, Body: `{"error":{"message":"no credit for ` + oldSecret + `"}}`}
	})
	skill := "---\nname: deploy\ndescription: Deploys.\n---\nUse " + newSecret + ".\n"
	r.commit(fixture.Files{".gitattributes": "vault/* filter=vault\nSKILL.md filter=vault\n", ".claude/skills/deploy/SKILL.md": skill})
	r.worker(filterHome(t, "vault", rot13, rot13))
	result := r.do("batch", prompt, "--files", "a.txt").exits(4).result()
	fixture.Contains(t, *result.Error, "no credit for "+oldSecret)

	history, err := r.temporal.Run("workflow", "show", "--workflow-id", "muster/"+result.Run, "--output", "json")
	if err != nil || !json.Valid(history) {
		t.Fatal(err)
	}
	travelled := r.pushed() + string(history)
	for _, encoded := range regexp.MustCompile(`"data": ?"([^"]+)"`).FindAllStringSubmatch(travelled, -1) {
		data, _ := base64.StdEncoding.DecodeString(encoded[1])
		travelled += string(data)
	}
	if strings.Contains(travelled, oldSecret) || strings.Contains(travelled, newSecret) {
		t.Error("Temporal or the remote has plain text")
	}
}

func TestAnLFSFileTravelsAsAPointer(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not on PATH")
	}
	t.Parallel()
	large := strings.Repeat("a large asset\n", 10_000)
	r := newRig(t, numbered(1), func(request *s.Request) s.Reply {
		if request.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Bash("wc -l < asset.bin | tr -d ' ' > lines; echo more >> asset.bin"))
	})
	fixture.Git(t, r.project, "lfs", "install", "--local")
	r.commit(fixture.Files{".gitattributes": "*.bin filter=lfs -text\n", "asset.bin": large})
	for range 2 {
		r.worker(filterHome(t, "lfs", "git-lfs clean -- %f", "git-lfs smudge -- %f"), "--yes")
	}
	r.do("batch", prompt, "--files", "**/*.txt").exits(0)
	if fixture.Read(r.project, "lines") != "10000\n" || fixture.Read(r.project, "asset.bin") != large+"more\n" {
		t.Errorf("the worker counted %q lines, or its edit is not here", fixture.Read(r.project, "lines"))
	}
	pushed := r.pushed()
	if strings.Contains(pushed, large) {
		t.Error("the remote has the file as a blob")
	}
	for _, content := range []string{large, large + "more\n"} {
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		if !strings.Contains(pushed, "oid sha256:"+id) || fixture.Read(r.remote, filepath.Join("lfs/objects", id[:2], id[2:4], id)) != content {
			t.Errorf("the remote lacks the pointer or the object %s", id)
		}
	}
}

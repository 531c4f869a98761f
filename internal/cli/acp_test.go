//go:build unix

package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got := fixture.Read(dir, name); got != want {
		t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func lastRequest(server *s.Server) *s.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

func TestEditorHasTheChatsCommandsInEachFolder(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"WRITE": {s.Use(s.Write("a.txt", "new\n")), s.Say("Written."), s.Say("UNCHANGED: it is there.")},
		"":      slices.Repeat([]s.Reply{s.Say("UNCHANGED: Only words.")}, 6),
	}.Play)
	dir := fixture.Dir(t, nil)
	other := fixture.Dir(t, fixture.Files{".claude/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nSay AHOY."})
	e := startEditor(t, editorEnv(t, server), "--agent", "code", "--verify", "test -f a.txt")
	id := e.open(dir)
	second := e.open(other)
	e.await(`"name":"greet"`)

	fixture.Contains(t, e.say(id, "WRITE"), "Written.", "a.txt", "verification passed", "/undo")
	fixture.Contains(t, e.say(id, "/diff", acp.ResourceLinkBlock("a", "file://"+dir+"/a.txt")), "```diff", "+new")
	fixture.Contains(t, e.say(id, "/cost"), "total")
	fixture.Contains(t, e.say(id, "/verify true"), "verification passed")
	fixture.Contains(t, e.say(id, "/undo"), "undid")
	wantFile(t, dir, "a.txt", "<missing>")
	fixture.Contains(t, e.say(id, "/apply"), "applied")
	wantFile(t, dir, "a.txt", "new\n")
	fixture.Contains(t, e.say(id, "/clear"), "there is no command")

	choice := &acp.SetSessionConfigOptionValueId{SessionId: id, ConfigId: "model", Value: "other"}
	set, err := e.conn.SetSessionConfigOption(t.Context(), acp.SetSessionConfigOptionRequest{ValueId: choice})
	e.check(err)
	choice.Value = "anthropic/keyless"
	_, err = e.conn.SetSessionConfigOption(t.Context(), acp.SetSessionConfigOptionRequest{ValueId: choice})
	e.fails(err, "ANTHROPIC_API_KEY")
	e.say(id, "MORE")
	if got := lastRequest(server).Model; got != "other" || set.ConfigOptions[0].Select.CurrentValue != "other" {
		t.Errorf("the model is %s, and the options %+v", got, set.ConfigOptions[0].Select)
	}
	e.say(id, "/model third")
	fixture.Contains(t, e.seen(), `"currentValue":"third"`)

	e.say(second, "/greet")
	fixture.Contains(t, string(lastRequest(server).Body), "Say AHOY.", `"model":"m"`)
	fixture.Contains(t, e.say(second, "!touch ran"), "Only words.")
	fixture.Contains(t, e.say(second, "exit"), "Only words.")
	wantFile(t, other, "ran", "<missing>")
}

func TestEditorApprovesCommands(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {
		s.Use(s.Bash("touch no")), s.Use(s.Bash("touch odd")), s.Use(s.Bash("touch yes")),
		s.Use(s.Bash("touch all")), s.Use(s.Bash("touch unasked")), s.Say("Done."),
	}}.Play)
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": "permissions: {ask: [touch *]}"})
	e := startEditor(t, editorEnv(t, server), "--agent", "code")
	e.willAnswer("no", "not offered", "yes", "all commands in this run")
	e.say(e.open(dir), "TOUCH")
	for name, want := range map[string]string{"no": "<missing>", "odd": "<missing>", "yes": "", "all": "", "unasked": ""} {
		wantFile(t, dir, name, want)
	}
	fixture.Lacks(t, e.seen(), "question-") // each belongs to the agent's own call
}

func TestEditorDecidesOnWeakenedTests(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Use(s.Bash("echo 'one() { :; }' >lib.sh; rm tests/two.sh")), s.Say("Done."), s.Say("BLOCKED: no")}}.Play)
	for answer, want := range map[string]string{"yes": "<missing>", "no": ". ./lib.sh; two\n"} {
		dir := fixture.Dir(t, fixture.Files{"lib.sh": "one() { :; }\ntwo() { :; }\n", "tests/one.sh": ". ./lib.sh; one\n", "tests/two.sh": ". ./lib.sh; two\n"})
		e := startEditor(t, editorEnv(t, server), "--agent", "code", "--verify", "for t in tests/*.sh; do sh $t || exit 1; done")
		e.willAnswer(answer)
		e.say(e.open(dir), "TRIM "+answer)
		fixture.Contains(t, e.seen(), "Is that what you asked for?")
		wantFile(t, dir, "tests/two.sh", want)
	}
}

func TestEditorRevisesAndApprovesAPlan(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, s.Parts{
		"PLAN":  {s.Use(s.Todos(s.Todo("1"))), s.Say("A plan."), s.Say("Revised."), s.Use(s.Task("code", "WRITE", "todo", "1")), s.Say("Built.")},
		"WRITE": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")},
	}.Play)
	dir := fixture.Dir(t, nil)
	e := startEditor(t, editorEnv(t, server), "--plan")
	id := e.open(dir)
	first := e.begin(id, "PLAN")
	e.await(`"optionId":"yes"`)
	e.willAnswer("no")
	fixture.Contains(t, e.say(id, "SHORTER"), "Revised.", "The plan waits.")
	first(acp.StopReasonEndTurn)
	wantFile(t, dir, "a.txt", "<missing>")
	fixture.Contains(t, e.say(id, "/continue"), "Built.")
	wantFile(t, dir, "a.txt", "new\n")
}

func TestEditorAnswersQuestions(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {
		s.Use(s.Tool("ask", s.Args{"question": "Which colour?", "choices": []string{"red", "teal"}, "assume": "red"})),
		s.Use(s.Tool("ask", s.Args{"question": "Which name?", "assume": "none"})),
		s.Say("Noted."),
	}}.Play)
	e := startEditor(t, editorEnv(t, server))
	id := e.open(fixture.Dir(t, nil))
	e.willAnswer("choice-2", "own-words")
	fixture.Contains(t, e.say(id, "ASK"), "Which name?", "Your next message is the answer.")
	fixture.Contains(t, lastRequest(server).Last().Text, "teal")
	fixture.Contains(t, e.say(id, "Quillon"), "Noted.")
	fixture.Contains(t, lastRequest(server).Last().Text, "Quillon", "Which name?")
}

func TestEditorAsksForTrust(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Say("Hello.")}}.Play)
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": fmt.Sprintf("model: own/m\nproviders: {own: {base_url: %q}}", server.URL())})
	env := fixture.Env(t.TempDir())
	e := startEditor(t, env)
	e.willAnswer("no", "trust")
	_, err := e.prompt(e.open(dir), "HI")
	e.fails(err, "not trusted")
	if n := len(server.Requests()); n > 0 {
		t.Fatalf("%d requests without trust", n)
	}
	fixture.Contains(t, e.say(e.open(dir), "HI"), "Hello.")
	fixture.Contains(t, e.say(e.open(dir), "HI AGAIN"), "Hello.") // a question would stay open
}

func TestEditorSteersCancelsAndLoadsAgain(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	slow.Store(true)
	reached := make(chan struct{}, 3)
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 {
			return s.Use(s.Write("kept.txt", "kept\n"))
		}
		if slow.Load() {
			reached <- struct{}{}
			<-r.Context().Done()
		}
		return s.Say("Finished.")
	})
	dir := fixture.Dir(t, nil)
	env := editorEnv(t, server)
	e := startEditor(t, env, "--agent", "code")
	id := e.open(dir)
	unused := e.open(dir)
	first := e.begin(id, "WORK")
	fixture.Await(t, reached)
	second := e.begin(id, "USE TABS")
	first(acp.StopReasonEndTurn)
	e.await("Sent.")
	e.fails(startEditor(t, env).load(id, dir), "another process")
	e.check(e.conn.Cancel(t.Context(), acp.CancelNotification{SessionId: id}))
	second(acp.StopReasonCancelled)

	third := e.begin(id, "/continue")
	fixture.Await(t, reached)
	e.leave()
	third(acp.StopReasonCancelled)

	slow.Store(false)
	e = startEditor(t, env)
	list, err := e.conn.ListSessions(t.Context(), acp.ListSessionsRequest{Cwd: &dir})
	e.check(err)
	if len(list.Sessions) != 1 || list.Sessions[0].SessionId != id || *list.Sessions[0].Title != "WORK" {
		t.Errorf("the sessions are %+v", list.Sessions)
	}
	e.fails(e.load("../other", dir), "-32002")
	e.fails(e.load(id, t.TempDir()), "belongs to")
	e.check(e.load(unused, dir))
	e.check(e.load(id, dir))
	fixture.Contains(t, e.seen(), "WORK", "USE TABS", "no stored messages")
	fixture.Contains(t, e.say(id, "/continue"), "Finished.")
	fixture.Contains(t, string(lastRequest(server).Body), "USE TABS")
	wantFile(t, dir, "kept.txt", "kept\n")
	_, err = e.conn.CloseSession(t.Context(), acp.CloseSessionRequest{SessionId: id})
	e.check(err)
	_, err = e.prompt(id, "MORE")
	e.fails(err, "-32002")
}

func TestTwoEditorsCannotBeginOneRun(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Say("Hello."), s.Say("Still here.")}}.Play)
	dir := fixture.Dir(t, nil)
	env := editorEnv(t, server)
	e := startEditor(t, env)
	late := startEditor(t, env)
	id := e.open(dir)
	late.check(late.load(id, dir))
	e.say(id, "HI")
	_, err := late.prompt(id, "HI TOO")
	late.fails(err, "has begun in another process")
	fixture.Contains(t, e.say(id, "MORE"), "Still here.")
}

func TestEditorsServersGiveToolsAndKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	const token = "tok3nOfTheEditor0123456789"
	const bearer = "bearerOfTheEditor0123456789"
	var authorised atomic.Bool
	handler := sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		authorised.Store(r.Header.Get("Authorization") == "Bearer "+bearer)
		return mcptest.New()
	}, nil)
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("Done.")
		}
		i := slices.IndexFunc(r.Tools, func(name string) bool { return strings.HasPrefix(name, "mcp__local__get") })
		return s.Use(s.Tool(r.Tools[i], s.Args{}), s.Tool("mcp__Web_Docs__echo", s.Args{"text": "echo " + bearer}))
	})
	log := filepath.Join(t.TempDir(), "pids")
	env := editorEnv(t, server)
	web := mcptest.Listen(t, handler)
	e := startEditor(t, env)
	id := e.open(fixture.Dir(t, nil),
		acp.McpServer{Stdio: &acp.McpServerStdio{Name: "local", Command: os.Args[0], Args: []string{mcptest.Flag, "plain", log}, Env: []acp.EnvVariable{{Name: "DOCS_TOKEN", Value: token}}}},
		acp.McpServer{Http: &acp.McpServerHttpInline{Name: "Web Docs", Url: web, Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + bearer}}}},
	)
	e.say(id, "LOOK")
	e.leave()
	fixture.Contains(t, strings.Join(lastRequest(server).Results(), "\n"), "DOCS_TOKEN=", "echo ")
	fixture.Lacks(t, string(lastRequest(server).Body), token, bearer)
	if alive := mcptest.Alive(log); !authorised.Load() || len(alive) > 0 {
		t.Errorf("authorised: %v; still running: %v", authorised.Load(), alive)
	}
	e.check(filepath.WalkDir(configs.Env(env).StateDir(), func(path string, _ fs.DirEntry, err error) error {
		fixture.Lacks(t, fixture.Read(path, ""), token, bearer)
		return err
	}))
}

func TestEditorAttachesFilesAndImages(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Say("Seen."), s.Say("Still seen.")}}.Play)
	dir := fixture.Dir(t, fixture.Files{
		"a b.txt": "FIRST\nSECOND\nTHIRD\n", ".env": "HUSH_ONE", "plans/x.txt": "HUSH_TWO", "muster.yaml": "sandbox: {hide: [plans/**]}",
		"pic.png": fixture.PNG(3, 3),
	})
	outside := fixture.Dir(t, fixture.Files{"notes.txt": "OUTSIDE", ".env": "HUSH_THREE"})
	env := editorEnv(t, server)
	e := startEditor(t, env)
	e.check(os.Symlink(filepath.Join(dir, ".env"), filepath.Join(dir, "link")))
	link := func(path string) acp.ContentBlock { return acp.ResourceLinkBlock("file", "file://"+path) }
	embed := func(path, content string) acp.ContentBlock {
		return acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "file://" + path, Text: content}})
	}
	id := e.open(dir)
	words := e.say(id, "LOOK", link(dir+"/a%20b.txt#L2:2"), link(outside+"/notes.txt"), embed(dir+"/new.txt", "UNSAVED"),
		link(dir+"/link"), link(outside+"/.env"), embed(dir+"/.env", "HUSH_FOUR"), embed(dir+"/plans/x.txt", "HUSH_FIVE"),
		link(dir+"/pic.png"), acp.ImageBlock(base64.StdEncoding.EncodeToString([]byte(fixture.PNG(8, 8))), "image/png"))
	if n := strings.Count(words, "it is private"); n != 4 {
		t.Errorf("%d private files in: %s", n, words)
	}
	fixture.Contains(t, lastRequest(server).Opening(), "SECOND", "OUTSIDE", "UNSAVED")
	fixture.Lacks(t, string(lastRequest(server).Body), "HUSH", "FIRST")
	e.leave()

	e = startEditor(t, env)
	e.check(e.load(id, dir))
	e.say(id, "AGAIN")
	for _, r := range server.Requests() {
		if len(r.Media) != 2 {
			t.Errorf("request %d has %d images", r.Turn(), len(r.Media))
		}
	}
}

func TestEditorIsToldWhatIsMissing(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{"--model": nil, "ANTHROPIC_API_KEY": {"--model", "anthropic/some"}} {
		e := startEditor(t, fixture.Env(t.TempDir()), flags...)
		_, err := e.conn.NewSession(t.Context(), acp.NewSessionRequest{Cwd: t.TempDir(), McpServers: []acp.McpServer{}})
		e.fails(err, want)
	}
	server := fixture.Server(t, s.Parts{"": {{Status: http.StatusUnauthorized}}}.Play)
	e := startEditor(t, editorEnv(t, server))
	id := e.open(t.TempDir())
	_, err := e.prompt(id, " ")
	e.fails(err, "empty")
	_, err = e.prompt(id, "HI")
	e.fails(err, "401")
}

func TestEditorsBadLinesAreAnswered(t *testing.T) {
	t.Parallel()
	in := "not JSON\n" +
		`{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"a":"` + strings.Repeat("x", 11<<20) + "\"}}\n" +
		`{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":9}}`
	var out bytes.Buffer
	code := Main(t.Context(), Process{Args: []string{"acp", "--output", "json"}, Env: fixture.Env(t.TempDir()), Stdin: strings.NewReader(in), Stdout: &out, Stderr: io.Discard})
	fixture.Contains(t, out.String(), "-32700", "takes up to 10", `"protocolVersion":1`)
	if lines := strings.Count(out.String(), "\n"); code != 0 || lines != 3 {
		t.Errorf("exit code %d, and %d lines", code, lines)
	}
}

func TestMusterEndsThoughTheEditorReadsNoMore(t *testing.T) {
	t.Parallel()
	unread, out := io.Pipe()
	defer func() { _ = unread.Close() }()
	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	if code := Main(t.Context(), Process{Args: []string{"acp"}, Env: fixture.Env(t.TempDir()), Stdin: in, Stdout: out, Stderr: io.Discard}); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestAProcessWritesOnlyTheProtocolAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	nap := fmt.Sprintf("600.%d", os.Getpid())
	isNapping := func() bool {
		files, _ := filepath.Glob("/proc/*/cmdline")
		return slices.ContainsFunc(files, func(file string) bool { return fixture.Read(file, "") == "sleep\x00"+nap+"\x00" })
	}
	if _, err := os.Stat("/proc/self/cmdline"); err != nil {
		t.Skip("it needs /proc")
	}
	server := fixture.Server(t, s.Parts{"": {s.Use(s.Bash("echo NOISE; sleep " + nap))}}.Play)
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": "hooks: {before_tool: [{command: echo NOISE}]}"})
	var stdout, stderr bytes.Buffer
	e := connectEditor(t, func(in io.Reader, out io.Writer) int {
		muster := exec.Command(os.Args[0], "acp", "--agent", "code", "--trust", "--yes", "--output", "jsonl", "--log-level", "debug")
		muster.Env = editorEnv(t, server)
		muster.Stdin = in
		muster.Stdout = io.MultiWriter(&stdout, out)
		muster.Stderr = &stderr
		_ = muster.Run() // judged by the code
		return muster.ProcessState.ExitCode()
	})
	ends := e.begin(e.open(dir), "NAP")
	fixture.Eventually(t, isNapping)
	e.leave()
	ends(acp.StopReasonCancelled)
	fixture.Eventually(t, func() bool { return !isNapping() })
	fixture.Contains(t, stderr.String(), strayPrint)
	for line := range strings.Lines(stdout.String()) {
		if !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
			t.Errorf("standard output has %q", line)
		}
	}
}

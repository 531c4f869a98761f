//go:build unix

package mcpclient

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

// referenceServer returns the script of one of the protocol's reference servers, or skips the test.
func referenceServer(t *testing.T, name string) string {
	modules := os.Getenv("MUSTER_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("set MUSTER_TEST_NODE_MODULES to a node_modules folder that has @modelcontextprotocol/" + name)
	}
	script, err := filepath.Abs(filepath.Join(modules, "@modelcontextprotocol", name, "dist", "index.js"))
	if _, missing := os.Stat(script); err != nil || missing != nil {
		t.Skipf("%s has no @modelcontextprotocol/%s", modules, name)
	}
	t.Parallel()
	return script
}

func nodeEndpoint(args ...string) Endpoint {
	return Endpoint{Command: "node", Args: args, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func useEverything(t *testing.T, c *Client) {
	for _, call := range [][3]string{
		{"echo", `{"message":"héllo"}`, "<>Echo: héllo"},
		{"get-sum", `{"a":2,"b":3}`, "is 5"},
		{"get-sum", `{"a":"two"}`, "<mcp_error>"},
		{"get-tiny-image", ``, ".png]"},
		{"get-resource-links", `{"count":2}`, "[link: demo://"},
		{"get-resource-reference", `{"resourceType":"Text","resourceId":1}`, "plaintext resource"},
		{"get-resource-reference", `{"resourceType":"Blob","resourceId":2}`, "[resource demo://"},
		{"get-structured-content", `{"location":"Chicago"}`, `"temperature"`},
		{"trigger-long-running-operation", `{"duration":0.1,"steps":2}`, "completed"},
	} {
		fixture.Contains(t, useTool(t, c, call[0], call[1]), call[2])
	}
}

func TestInteropEverythingOverStdio(t *testing.T) {
	useEverything(t, openClient(t, nodeEndpoint(referenceServer(t, "server-everything"), "stdio")))
}

// onLoopback has a Node server listen on a free loopback port, and print it, whatever it asks for.
const onLoopback = `
const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
	return listen.call(this, 0, "127.0.0.1", () => console.log("port " + this.address().port));
};`

func TestInteropEverythingOverHTTP(t *testing.T) {
	script := referenceServer(t, "server-everything")
	preload := filepath.Join(fixture.Dir(t, fixture.Files{"loopback.cjs": onLoopback}), "loopback.cjs")
	server := exec.Command("node", "--require", preload, script, "streamableHttp")
	server.Env = nodeEndpoint().Env
	output, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			useEverything(t, openClient(t, Endpoint{URL: "http://127.0.0.1:" + port + "/mcp"}))
			return
		}
	}
	t.Fatal("the server ended before it listened")
}

func TestInteropFilesystem(t *testing.T) {
	script := referenceServer(t, "server-filesystem")
	e := nodeEndpoint(script, "notes")
	e.Dir = fixture.Dir(t, fixture.Files{"notes/a.txt": "alpha", "notes/p.png": "pixels", "notes/k.bin": "pixels", "b.txt": "beta"})
	c := openClient(t, e)
	if got := useTool(t, c, "read_text_file", `{"path":"a.txt"}`); got != "<>alpha" {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"p.png", "k.bin"} {
		media := useTool(t, c, "read_media_file", `{"path":"`+name+`"}`)
		fixture.Contains(t, media, "6 bytes, saved as")
		fixture.Lacks(t, media, "cGl4ZWxz", "{")
	}
	fixture.Contains(t, useTool(t, c, "write_file", `{"path":"new.txt","content":"gamma"}`), "<>Successfully")
	fixture.Contains(t, fixture.Read(e.Dir, "notes/new.txt"), "gamma")
	fixture.Contains(t, useTool(t, c, "read_text_file", `{"path":"../b.txt"}`), "<mcp_error>", "Access denied")
	tools, _ := c.Tools(t.Context())
	for _, tool := range tools {
		if strings.HasPrefix(tool.Name, "read_") && !tool.ReadOnly || tool.Name == "write_file" && tool.ReadOnly {
			t.Errorf("%s is read-only: %v", tool.Name, tool.ReadOnly)
		}
	}
}

package acpserver

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text"
)

// Part is a piece of a prompt: the user's words, or else something that they have attached.
type Part struct {
	Text     string
	Attached *Attachment
}

// Attachment is a file, or other content.
type Attachment struct {
	// Name is what the user knows it by, and Path is absolute, or "" if it is no file.
	Name, Path string
	// From and To are the lines that are meant, or 0 for all.
	From, To int
	// Data is the content, or nil if the file has it.
	Data []byte
}

func partsOf(blocks []acp.ContentBlock) ([]Part, error) {
	var parts []Part
	for _, block := range blocks {
		part, err := partOf(block)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func partOf(block acp.ContentBlock) (Part, error) {
	switch {
	case block.Text != nil:
		return Part{Text: block.Text.Text}, nil
	case block.Image != nil && block.Image.Uri != nil:
		return decoded(*block.Image.Uri, block.Image.Data)
	case block.Image != nil:
		return decoded("", block.Image.Data)
	case block.ResourceLink != nil:
		a := attachmentAt(block.ResourceLink.Uri)
		if a.Path == "" { // such as a web page, which an agent may fetch
			return Part{Text: " " + block.ResourceLink.Uri + " "}, nil
		}
		return Part{Attached: a}, nil
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		resource := block.Resource.Resource.TextResourceContents
		a := attachmentAt(resource.Uri)
		a.Data = append([]byte{}, resource.Text...)
		return Part{Attached: a}, nil
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		resource := block.Resource.Resource.BlobResourceContents
		return decoded(resource.Uri, resource.Blob)
	}
	return Part{}, invalid("muster takes text, files and images, and the prompt has something else, such as audio")
}

func decoded(uri, data string) (_ Part, err error) {
	a := attachmentAt(uri)
	a.Data, err = base64.StdEncoding.DecodeString(data)
	if err != nil {
		return Part{}, invalid("the data of %s is not base64: %v", a.Name, err)
	}
	return Part{Attached: a}, nil
}

// selection matches the fragment of an address that names lines, as L3, L3:9, L3-9 or L3-L9.
var selection = text.Regexp(`^L([1-9]\d{0,8})(?:[:-]L?(\d{1,9}))?$`)

// attachmentAt returns what an address tells of an attachment.
func attachmentAt(uri string) *Attachment {
	address, err := url.Parse(uri)
	isLocal := err == nil && (address.Scheme == "file" || address.Scheme == "") && (address.Host == "" || address.Host == "localhost")
	if !isLocal || !strings.HasPrefix(address.Path, "/") {
		return &Attachment{Name: cmp.Or(uri, "the attachment")}
	}
	path := filepath.FromSlash(address.Path)
	if filepath.VolumeName(path[1:]) != "" { // as in file:///C:/src
		path = path[1:]
	}
	path = filepath.Clean(path)
	a := &Attachment{Name: path, Path: path}
	if lines := selection().FindStringSubmatch(address.Fragment); lines != nil {
		a.From, _ = strconv.Atoi(lines[1])
		a.To, _ = strconv.Atoi(lines[2]) // 0 if it is left out
		a.To = max(a.To, a.From)
	}
	return a
}

// mcpServers returns the editor's servers as the configuration would have them.
func mcpServers(given []acp.McpServer) (map[string]configs.MCPServer, error) {
	servers := map[string]configs.MCPServer{}
	for _, server := range given {
		name, settings, err := mcpServer(server)
		if err != nil {
			return nil, err
		}
		name = plainName(name)
		if _, taken := servers[name]; taken {
			return nil, invalid("two of the editor's MCP servers would be named %s; rename one", name)
		}
		servers[name] = settings
	}
	return servers, nil
}

func mcpServer(server acp.McpServer) (name string, settings configs.MCPServer, err error) {
	switch {
	case server.Stdio != nil:
		env := map[string]string{}
		for _, variable := range server.Stdio.Env {
			env[variable.Name] = variable.Value
		}
		return server.Stdio.Name, configs.MCPServer{Command: server.Stdio.Command, Args: server.Stdio.Args, Env: env}, nil
	case server.Http != nil:
		return server.Http.Name, configs.MCPServer{URL: server.Http.Url, Headers: headersOf(server.Http.Headers)}, nil
	case server.Sse != nil:
		return server.Sse.Name, configs.MCPServer{Type: "sse", URL: server.Sse.Url, Headers: headersOf(server.Sse.Headers)}, nil
	}
	return "", settings, invalid("muster takes MCP servers over stdio, http and sse, and the editor gave another kind")
}

func headersOf(given []acp.HttpHeader) map[string]string {
	headers := map[string]string{}
	for _, header := range given {
		headers[header.Name] = header.Value
	}
	return headers
}

var oddCharacters = text.Regexp(`[^A-Za-z0-9-]+`)

// plainName returns a server's name as a part of a tool's name can have it.
func plainName(name string) string {
	return cmp.Or(strings.Trim(oddCharacters().ReplaceAllString(name, "_"), "_"), "editor")
}

package page

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/muster/muster/internal/text"
)

//go:embed assets
var assets embed.FS

// Style returns the stylesheet that muster's pages share: light and dark colours, type, and the classes
// for cards, figures, tables, statuses and controls. It has nothing that is about a run.
func Style() string { return asset("base.css") }

func asset(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, _ := assets.ReadFile("assets/" + name) // they are compiled in
		all.Write(content)
	}
	return strings.ReplaceAll(all.String(), "\r\n", "\n") // as a browser does before it takes the hash
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *Page) document(w io.Writer, contents index) error {
	packed := append(p.parts.closed, p.parts.pack()) //nolint:gocritic // parts is not used again
	p.parts.encode(contents)
	first := p.parts.pack()
	if p.parts.err != nil {
		return fmt.Errorf("encode the run: %w", p.parts.err)
	}
	style := Style() + asset("run.css")
	script := asset("dom.js", "data.js", "timeline.js", "todos.js", "costs.js", "items.js", "transcript.js", "diff.js", "main.js")
	before, after, _ := strings.Cut(asset("page.html"), "{{data}}")
	fill := strings.NewReplacer(
		"{{title}}", html.EscapeString(text.Clip(text.OneLine(text.Printable(contents.Run.Task)), maxMark)),
		"{{style}}", style, "{{style-hash}}", hashSource(style), "{{script}}", script, "{{script-hash}}", hashSource(script),
	)
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	fmt.Fprint(out, fill.Replace(before))
	block := func(id string, data []byte) {
		fmt.Fprintf(out, "<script type=\"application/gzip\" id=%q>%s</script>\n", id, base64.StdEncoding.EncodeToString(data))
	}
	block("index", first)
	for i, part := range packed {
		block(fmt.Sprint("part", i), part)
	}
	fmt.Fprint(out, fill.Replace(after))
	return out.Flush()
}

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

// asset returns the named files, joined.
func asset(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, _ := assets.ReadFile("assets/" + name) // they are compiled in
		all.Write(content)
	}
	return strings.ReplaceAll(all.String(), "\r\n", "\n") // as a browser does before it takes the hash
}

// hashSource returns the source expression with which a Content Security Policy allows content.
func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *Page) writeDocument(w io.Writer) error {
	p.parts.closed = append(p.parts.closed, p.parts.pack())
	p.parts.encode(p.index)
	packedIndex := p.parts.pack()
	if p.parts.err != nil {
		return fmt.Errorf("encode the run: %w", p.parts.err)
	}
	style := Style() + asset("run.css")
	script := asset("format.js", "dom.js", "data.js",
		"timeline.js", "todos.js", "costs.js", "items.js", "transcript.js", "diff.js", "main.js")
	before, after, _ := strings.Cut(asset("page.html"), "{{data}}")
	title := text.Clip(text.OneLine(text.Printable(p.index.Run.Task)), maxMark)
	fill := strings.NewReplacer(
		"{{title}}", html.EscapeString(title),
		"{{style}}", style,
		"{{style-hash}}", hashSource(style),
		"{{script}}", script,
		"{{script-hash}}", hashSource(script),
	)
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	fmt.Fprint(out, fill.Replace(before))
	writeData := func(id string, data []byte) {
		fmt.Fprintf(out, "<script type=\"application/gzip\" id=%q>%s</script>\n", id, base64.StdEncoding.EncodeToString(data))
	}
	writeData("index", packedIndex)
	for i, part := range p.parts.closed {
		writeData(fmt.Sprint("part", i), part)
	}
	fmt.Fprint(out, fill.Replace(after))
	return out.Flush()
}

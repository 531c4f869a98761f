package webfetch

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// toText returns HTML as Markdown, and other text as it is. Links are made absolute, starting from address.
func toText(body []byte, contentType string, address *url.URL) (string, error) {
	sniffed := http.DetectContentType(body)
	kind, _, _ := mime.ParseMediaType(cmp.Or(contentType, sniffed)) // a malformed type counts as plain text
	encoding, _, certain := charset.DetermineEncoding(body, contentType)
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(kind, "text/") {
		return "", fmt.Errorf("it is %s, and web_fetch reads only text", cmp.Or(kind, sniffed))
	}
	if certain || !utf8.Valid(body) { // the library guesses from the first kilobyte alone
		var err error
		body, err = encoding.NewDecoder().Bytes(body)
		if err != nil {
			return "", err
		}
	}
	page := strings.TrimPrefix(string(body), "\uFEFF")
	if kind != "text/html" && kind != "application/xhtml+xml" {
		return page, nil
	}
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return "", err
	}
	for node := range document.Descendants() {
		node.Attr = slices.DeleteFunc(node.Attr, isBulky)
		if node.Type == html.ElementNode && (node.Data == "td" || node.Data == "th") { // Markdown cannot hold every table, and its cells would then run together
			node.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
		}
	}
	markdown, err := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	)).ConvertNode(document, converter.WithDomain(baseOf(document, address).String()))
	return string(markdown), err
}

// baseOf returns the address from which the links of the document at address start.
func baseOf(document *html.Node, address *url.URL) *url.URL {
	for node := range document.Descendants() {
		i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "href" })
		if node.Data == "base" && i >= 0 {
			named, _ := address.Parse(node.Attr[i].Val) // browsers ignore a malformed one
			return cmp.Or(named, address)
		}
	}
	return address
}

// isBulky reports whether an attribute would fill the page with nothing to read: an embedded file, or a cell that spans ten or more.
func isBulky(a html.Attribute) bool {
	isSpan := a.Key == "colspan" || a.Key == "rowspan"
	return isSpan && len(a.Val) > 1 || strings.HasPrefix(a.Val, "data:")
}

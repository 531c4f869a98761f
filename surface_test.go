package muster_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/muster/muster/internal/fixture"
)

// A line of testdata/surface.txt is a promise to library users: add to it, but never change or remove one.
func TestThePublicSurfaceIsFrozen(t *testing.T) {
	var have []string
	for _, dir := range []string{".", "agenttypes", "configs", "orchestrator", "orchestrator/batch", "skills", "workers"} {
		names, _ := filepath.Glob(filepath.Join(dir, "*.go"))
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range surface(file) {
				have = append(have, file.Name.Name+": "+line)
				for _, spec := range file.Imports {
					from := strings.Trim(spec.Path.Value, `"`)
					if strings.Contains(from, "/internal/") && regexp.MustCompile(`\b`+path.Base(from)+`\.`).MatchString(line) {
						t.Errorf("%s names a type of %s: %s", name, from, line)
					}
				}
			}
		}
	}
	promised := strings.Split(strings.TrimSpace(fixture.Read("testdata", "surface.txt")), "\n")
	for _, line := range promised {
		if !slices.Contains(have, line) {
			t.Errorf("gone or changed, which breaks library users: %s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(promised, line) {
			t.Errorf("unexport this, or add it to testdata/surface.txt: %s", line)
		}
	}
}

// surface gives a line for each exported name. An interface is one line, since a new method breaks those who implement it.
func surface(file *ast.File) (lines []string) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			owner := ""
			if n.Recv != nil {
				owner = spell(n.Recv.List[0].Type) + "."
			}
			if n.Name.IsExported() && (owner == "" || token.IsExported(strings.TrimPrefix(owner, "*"))) {
				lines = append(lines, owner+n.Name.Name+" "+spell(n.Type))
			}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				if name.IsExported() {
					lines = append(lines, strings.TrimSpace(name.Name+" "+spell(n.Type)))
				}
			}
		case *ast.TypeSpec:
			if n.Name.IsExported() {
				lines = append(lines, typeSurface(n)...)
			}
		default:
			return true
		}
		return false
	})
	return lines
}

func typeSurface(spec *ast.TypeSpec) []string {
	record, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{fmt.Sprint("type ", spec.Name, " ", spell(spec.Type))}
	}
	lines := []string{fmt.Sprint("type ", spec.Name, " struct")}
	for _, field := range record.Fields.List {
		if field.Names == nil && strings.ContainsFunc(spell(field.Type), unicode.IsUpper) {
			lines = append(lines, fmt.Sprint(spec.Name, " embeds ", spell(field.Type)))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, fmt.Sprint(spec.Name, ".", name, " ", spell(field.Type)))
			}
		}
	}
	return lines
}

// spell writes a type without the names of parameters, which no caller depends on.
func spell(typ ast.Expr) string {
	if typ == nil {
		return ""
	}
	unname := func(list *ast.FieldList) {
		var fields []*ast.Field
		for _, field := range list.List {
			fields = append(fields, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
		}
		list.List = fields
	}
	ast.Inspect(typ, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			if unname(f.Params); f.Results != nil {
				unname(f.Results)
			}
		}
		return true
	})
	return types.ExprString(typ)
}

package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// The compiler cannot hold this rule within one package.
func TestOnlyTheStreamTouchesItsFields(t *testing.T) {
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	positions, inside := token.NewFileSet(), 0
	for _, name := range files {
		file, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(node ast.Node) bool {
			selector, ok := node.(*ast.SelectorExpr)
			if !ok || strings.HasSuffix(name, "_test.go") {
				return true
			}
			switch _, isField := reflect.TypeFor[stream[int]]().FieldByName(selector.Sel.Name); {
			case isField && strings.HasPrefix(name, "stream"):
				inside++
			case isField:
				t.Errorf("%s: a driver uses the field %s", positions.Position(selector.Pos()), selector.Sel.Name)
			}
			return true
		})
	}
	if inside == 0 {
		t.Error("no use of a field was found at all")
	}
}

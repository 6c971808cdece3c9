package record

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/reseq/reseq/"

func TestAPI(t *testing.T) {
	for file, dir := range map[string]string{"go.txt": "../..", "adapters.txt": "../../adapters"} {
		loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: dir}, "./...")
		if err != nil || packages.PrintErrors(loaded) > 0 {
			t.Fatal("cannot load the packages:", err)
		}
		var lines []string
		for _, p := range loaded {
			if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal") {
				lines = append(lines, describe(p.Types)...)
			}
		}
		for _, line := range lines {
			if strings.Contains(line, "internal/") {
				t.Errorf("no other module can name this: %s", line)
			}
		}
		Check(t, "../../api/"+file, lines)
	}
}

// describe lists what a program can rely on, so that a compatible change only adds lines.
func describe(p *types.Package) (lines []string) {
	show := func(t types.Type) string {
		return types.TypeString(withoutNames(t), func(other *types.Package) string {
			if other == p {
				return ""
			}
			return strings.TrimPrefix(other.Path(), module)
		})
	}
	add := func(format string, args ...any) {
		lines = append(lines, strings.TrimPrefix(p.Path(), module)+": "+fmt.Sprintf(format, args...))
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			add("const %s %s = %s", name, show(object.Type()), object.Val().ExactString())
		case *types.Var:
			add("var %s %s", name, show(object.Type()))
		case *types.Func:
			add("func %s%s", name, strings.TrimPrefix(show(object.Type()), "func"))
		case *types.TypeName:
			describeType(object.Type(), name, show, add)
		}
	}
	return lines
}

func describeType(t types.Type, name string, show func(types.Type) string, add func(string, ...any)) {
	if alias, ok := t.(*types.Alias); ok {
		add("type %s = %s", show(t), show(alias.Rhs()))
		return
	}
	switch shape := t.Underlying().(type) {
	case *types.Interface: // in one line, because a further method breaks those who implement it
		var parts []string
		for method := range shape.Methods() {
			parts = append(parts, method.Name()+strings.TrimPrefix(show(method.Type()), "func"))
		}
		if !shape.IsMethodSet() {
			parts = []string{show(shape)}
		}
		add("type %s interface { %s }", show(t), strings.Join(parts, "; "))
	case *types.Struct:
		add("type %s struct", show(t))
		isData := false
		for field := range shape.Fields() {
			if field.Exported() {
				isData = true
				add("field %s.%s %s%s", name, field.Name(), show(field.Type()), map[bool]string{true: ", embedded"}[field.Embedded()])
			}
		}
		if isData && types.Comparable(t) {
			add("type %s is comparable", name)
		}
	default:
		add("type %s %s", show(t), show(shape))
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if receiver := "*" + name; method.Obj().Exported() {
			if types.NewMethodSet(t).Lookup(nil, method.Obj().Name()) != nil {
				receiver = name
			}
			add("method (%s) %s%s", receiver, method.Obj().Name(), strings.TrimPrefix(show(method.Type()), "func"))
		}
	}
}

// withoutNames drops the names of a function's parameters, on which no caller depends.
func withoutNames(t types.Type) types.Type {
	f, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	bare := func(tuple *types.Tuple) *types.Tuple {
		vars := slices.Collect(tuple.Variables())
		for i, v := range vars {
			vars[i] = types.NewParam(0, nil, "", withoutNames(v.Type()))
		}
		return types.NewTuple(vars...)
	}
	// A type parameter belongs to one signature, so the copy needs its own.
	var typeParams []*types.TypeParam
	for param := range f.TypeParams().TypeParams() {
		typeParams = append(typeParams, types.NewTypeParam(types.NewTypeName(0, nil, param.Obj().Name(), nil), param.Constraint()))
	}
	return types.NewSignatureType(nil, nil, typeParams, bare(f.Params()), bare(f.Results()), f.Variadic())
}

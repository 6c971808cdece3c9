package main

import (
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// expecting reads a flag of type T as usual, but says in plain words what a bad value should have been.
func expecting[T int | ~int64 | uint64](what string) kong.Option {
	usual := kong.NewRegistry().RegisterDefaults().ForType(reflect.TypeFor[T]())
	return kong.TypeMapper(reflect.TypeFor[T](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		given := ctx.Scan.Peek()
		switch err := usual.Decode(ctx, target); {
		case err == nil:
			return nil
		case given.IsEOL():
			return fmt.Errorf("needs %s", what)
		}
		return fmt.Errorf("%q is not %s", given.String(), what)
	}))
}

// refuseRepeatedColumns keeps a second column from silently taking the place of the first.
func refuseRepeatedColumns(ctx *kong.Context) error {
	given := map[string]bool{}
	for _, step := range ctx.Path {
		flag := step.Flag
		if flag == nil || flag.PlaceHolder != "COL" || flag.IsSlice() {
			continue
		}
		if given[flag.Name] {
			return fmt.Errorf("--%s is given twice, but takes one column; only --key takes several", flag.Name)
		}
		given[flag.Name] = true
	}
	return nil
}

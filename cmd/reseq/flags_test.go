package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/reseq/reseq/internal/record"
)

func TestFlags(t *testing.T) {
	var lines []string
	root := newParser().Model.Node
	for _, command := range append([]*kong.Node{root}, root.Children...) {
		add := func(text string) { lines = append(lines, command.FullPath()+" "+text) }
		var required []string
		for i, arg := range command.Positional {
			add(fmt.Sprintf("argument %d: %s", i+1, arg.Target.Type()))
			if arg.Required {
				required = append(required, arg.Name)
			}
		}
		for _, flag := range command.Flags {
			if flag.Hidden || flag.Name == "help" {
				continue
			}
			text := fmt.Sprintf("--%s: %s", flag.Name, strings.TrimPrefix(flag.Target.Type().String(), "*"))
			if flag.HasDefault {
				text += ", default " + flag.Default
			}
			if add(text); flag.Short != 0 {
				add(fmt.Sprintf("-%c: --%s", flag.Short, flag.Name))
			}
			if flag.Required {
				required = append(required, "--"+flag.Name)
			}
		}
		add(fmt.Sprint("requires ", required))
	}
	record.Check(t, "../../api/flags.txt", lines)
}

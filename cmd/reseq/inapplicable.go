package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// inapplicable lists the source flags that would have no effect on a command. They
// stay out of its help, and a user who gives one is told why it does not apply.
var inapplicable = []struct{ commands, flags, why string }{
	{"tune report", "capacity max-wait adapt-late", "chooses --capacity, --max-wait and --adapt-late itself; limit them with --max-held and --max-delay"},
	{"tune report", "lateness", "chooses --lateness itself; limit it with --max-delay"},
	{"tune report", "strict", "has nothing to tune in a strict engine, which never gives up on a gap"},
	{"inspect", "capacity max-wait adapt-late max-bytes size join strict idle-timeout max-keys max-held lateness", "runs no engine; reseq replay does"},
	{"compare inspect tune report", "snapshot-every", "takes no snapshots; reseq replay does"},
}

func whyInapplicable(command, flag string) string {
	for _, w := range inapplicable {
		if slices.Contains(strings.Fields(w.commands), command) && slices.Contains(strings.Fields(w.flags), flag) {
			return w.why
		}
	}
	return ""
}

func hideInapplicable(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			flag.Hidden = whyInapplicable(command.Name, flag.Name) != ""
		}
	}
	return nil
}

// isGiven tells a flag on the command line from its default.
func isGiven(ctx *kong.Context, flag string) bool {
	return slices.ContainsFunc(ctx.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == flag })
}

func refuseInapplicable(ctx *kong.Context) error {
	command := ctx.Selected().Name
	for _, step := range ctx.Path {
		if step.Flag != nil && step.Flag.Hidden {
			return fmt.Errorf("--%s: %s %s", step.Flag.Name, command, whyInapplicable(command, step.Flag.Name))
		}
	}
	return nil
}

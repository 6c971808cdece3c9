package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/reseq/reseq/internal/setting"
)

// addSettings gives each command that runs or reads a stream a flag for each setting.
func addSettings(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		var flags []*kong.Flag
		for _, s := range setting.All {
			switch {
			case command.Name == "sort" && s.Flag != "join" && s.Scope != setting.Replay:
				s.Help, s.Default = cmp.Or(sortHelp[s.Flag], s.Help), sortDefaults[s.Flag]
				if slices.Contains(streamingFlags, s.Flag) && sortGroupOf(s) != groupStreaming {
					s.Help = "In a stream: " + strings.ToLower(s.Help[:1]) + s.Help[1:]
				}
				flags = append(flags, flagOf(s, sortGroupOf(s)))
			case slices.Contains([]string{"compare", "replay", "inspect", "tune", "report"}, command.Name):
				flags = append(flags, flagOf(s, groupOf(s)))
			}
		}
		// They stand before the other groups in the help, but for the objective.
		firstGrouped := slices.IndexFunc(command.Flags, func(f *kong.Flag) bool { return f.Group != nil && f.Group.Key != "Objective" })
		command.Flags = slices.Insert(command.Flags, max(firstGrouped, 0), flags...)
	}
	return nil
}

func groupOf(s setting.Setting) string {
	switch {
	case s.Scope&setting.Keys != 0:
		return "Settings for keys"
	case s.Scope == setting.Sorter:
		return "Order by event time"
	}
	return "Settings"
}

// flagOf leaves the value as text, for the setting to read.
func flagOf(s setting.Setting, group string) *kong.Flag {
	help, target := s.Help+".", reflect.New(reflect.TypeFor[string]()).Elem()
	if s.Default != "" {
		help = fmt.Sprintf("%s (default: %s).", s.Help, s.Default)
	}
	var mapper kong.Mapper = kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token := ctx.Scan.Pop()
		if token.IsEOL() {
			return fmt.Errorf("needs a value, such as %s", cmp.Or(map[string]string{"N": "100", "BITS": "16"}[s.Placeholder], s.Placeholder))
		}
		target.SetString(fmt.Sprint(token.Value))
		return nil
	})
	if s.IsToggle() {
		target = reflect.New(reflect.TypeFor[bool]()).Elem()
		mapper = kong.NewRegistry().RegisterDefaults().ForValue(target)
	}
	flag := &kong.Flag{PlaceHolder: s.Placeholder, Value: &kong.Value{Name: s.Flag, Help: help, Target: target, Mapper: mapper, Tag: new(kong.Tag)}}
	flag.Flag = flag
	if group != "" {
		flag.Group = &kong.Group{Key: group, Title: group}
	}
	return flag
}

// givenSettings returns those on the command line.
func givenSettings(ctx *kong.Context) setting.Given {
	given := setting.Given{}
	for _, step := range ctx.Path {
		if step.Flag != nil && slices.ContainsFunc(setting.All, func(s setting.Setting) bool { return s.Flag == step.Flag.Name }) {
			given[step.Flag.Name] = fmt.Sprint(ctx.FlagValue(step.Flag))
		}
	}
	return given
}

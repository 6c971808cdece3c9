// Package extra is the command's way into package scenarios, for the flags that
// scenarios.Options, which is released, has no field for.
package extra

// Options add to scenarios.Options. Zero values change nothing.
type Options struct {
	MaxBack *uint64

	// A trace's column of counts, or of last positions.
	Count, Last string
}

// Package scenarios imports this one, so its types can only be type parameters here.
var opener any

// Register is called by package scenarios as it starts.
func Register[Source, Released any](open func(string, Released, Options) (*Source, error)) {
	opener = open
}

// Open is scenarios.Open with more options. Source is scenarios.Source, and Released is scenarios.Options.
func Open[Source, Released any](name string, released Released, more Options) (*Source, error) {
	return opener.(func(string, Released, Options) (*Source, error))(name, released, more)
}

package main

// Generic code is compiled in each package that instantiates it, and the linker keeps the largest copy.
// The small functions that it calls are inlined only if their packages are imported there.
import (
	_ "github.com/reseq/reseq/engine" // for inlining
)

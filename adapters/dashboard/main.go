// Command dashboard writes the Grafana dashboard for the metrics of package prometheus to reseq.json.
// It is a program of its own, so that no importer of the adapters builds Grafana's SDK.
package main

import (
	"log"
	"os"
)

//go:generate go run .

const file = "reseq.json"

func main() {
	model, err := generate(rows)
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(file, model, 0o644); err != nil {
		log.Fatal(err)
	}
}

package main

import (
	"fmt"
	"strings"
)

// query is PromQL, and the template that names each of its series.
type query struct{ expr, legend string }

func (q query) called(word string) query { return query{q.expr, q.legend + " " + word} }

// selected narrows a metric to what the dashboard's variables choose.
func selected(metric string) string { return metric + `{job=~"$job", name=~"$name"}` }

func rate(counter string) string { return "rate(" + selected(counter) + "[$__rate_interval])" }

func sum(expr string, labels ...string) query { return aggregate("sum", expr, labels) }

func highest(expr string, labels ...string) query { return aggregate("max", expr, labels) }

func lowest(expr string, labels ...string) query { return aggregate("min", expr, labels) }

// aggregate merges the processes that use one name, and keeps the labels apart.
func aggregate(operator, expr string, labels []string) query {
	labels = append([]string{"name"}, labels...)
	return query{
		expr:   fmt.Sprintf("%s by (%s) (%s)", operator, strings.Join(labels, ", "), expr),
		legend: "{{" + strings.Join(labels, "}} {{") + "}}",
	}
}

func quantile(share float64, histogram string) query {
	buckets := sum(rate(histogram+"_bucket"), "le")
	return query{fmt.Sprintf("histogram_quantile(%g, %s)", share, buckets.expr), "{{name}}"}
}

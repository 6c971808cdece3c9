package main

import (
	"encoding/json"
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type row struct {
	title  string
	panels []panel
}

type panel struct {
	title, description, unit string
	queries                  []query
}

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// generate returns the JSON that Grafana imports.
func generate(rows []row) ([]byte, error) {
	builder := dashboard.NewDashboardBuilder("reseq"). //nolint:staticcheck // older Grafanas cannot import the newer schema
								Uid("reseq").
								Time("now-30m", "now").
								Refresh("30s").
								Tooltip(dashboard.DashboardCursorSyncCrosshair).
								WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
								WithVariable(labelVariable("job", `{__name__=~"reseq_.+"}`)).
								WithVariable(labelVariable("name", `{__name__=~"reseq_.+", job=~"$job"}`))
	for i, r := range rows {
		// Links name a panel by its id, so a new panel must not renumber other rows.
		rowID := uint32(100 * (i + 1))
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(rowID))
		for j, p := range r.panels {
			builder.WithPanel(graph(p).Id(rowID + uint32(j+1)))
		}
	}
	model, err := builder.Build()
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(model, "", "  ")
	return append(text, '\n'), err
}

// labelVariable is a menu of the values that a label has in the series.
func labelVariable(label, series string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).
		Datasource(datasource).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", series, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).
		IncludeAll(true).
		AllValue(".*").
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: new("All")},
			Value: dashboard.StringOrArrayOfString{String: new("$__all")},
		})
}

func graph(p panel) *timeseries.PanelBuilder {
	builder := timeseries.NewPanelBuilder().
		Title(p.title).
		Description(p.description).
		Datasource(datasource).
		Unit(p.unit).
		Min(0).
		Span(8).
		Height(8).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, q := range p.queries {
		builder.WithTarget(prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend).Range())
	}
	return builder
}

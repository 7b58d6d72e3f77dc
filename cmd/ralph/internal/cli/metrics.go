package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/report"
)

// maxMetricsFile is the largest file that `ralph metrics` reads. It is enough for about 100,000 iterations.
const maxMetricsFile = 64 << 20

// metrics is the result of `ralph metrics`.
type metrics struct {
	ID         string          `json:"id,omitempty"`
	Iterations []report.Metric `json:"iterations"`
	Total      report.Figures  `json:"total"`
	// UnjudgedUSD is the cost, in US dollars, that the field Total leaves out. The loop spent it on turns that were cut
	// short or are still being judged.
	UnjudgedUSD float64 `json:"unjudged_cost_usd,omitempty"`
}

func metricsCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:   "metrics [PATH]",
		Short: "Show the time, cost and changes of each iteration",
		Long: "Show the time, cost and changes of each iteration of the latest loop.\n" +
			"PATH names another: a loop's id, its folder in .ralph/runs, or a metrics.jsonl.",
		Example: "  ralph metrics\n  ralph metrics --json | jq .total.cost_usd",
		Args:    arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := a.Open(a.dir)
			if err != nil {
				return err
			}
			m, err := metricsOf(a, p, args)
			if err != nil {
				return err
			}
			if a.JSON {
				return a.PrintJSON(m)
			}
			a.Out().Metrics(m.Iterations, m.Total)
			if m.UnjudgedUSD > 0 {
				a.Out().Text("Turns that were not judged cost another " + report.Cost(&m.UnjudgedUSD) + ".")
			}
			return nil
		},
	})
}

// metricsOf returns the metrics to show. If the argument names a metrics file, or a folder that holds one, it reads
// that file. If the argument names a loop of this project, or if there is no argument, it reads the loop's journal,
// which no agent can edit.
func metricsOf(a *app, p *launch.Project, args []string) (metrics, error) {
	if len(args) > 0 {
		path := a.path(args[0])
		info, statErr := os.Stat(path)
		switch {
		case p.Has(filepath.Base(path)):
			args = []string{filepath.Base(path)}
		case statErr != nil:
			return metrics{}, loop.Problemf("%s is neither a file nor a loop of this project", args[0]).
				Fix("the folders in .ralph/runs are named by id")
		case info.IsDir():
			return readMetrics(filepath.Join(path, launch.MetricsFile))
		default:
			return readMetrics(path)
		}
	}
	r, err := reportOf(a, p, args)
	m := metrics{ID: r.ID, Iterations: r.Iterations, Total: report.Total(r.Iterations)}
	m.UnjudgedUSD = r.CostBeyond(m.Total)
	return m, err
}

func readMetrics(path string) (metrics, error) {
	if !isFile(path) {
		return metrics{}, loop.Problemf("%s is not a file", path).Fix("name a loop's id or a %s", launch.MetricsFile)
	}
	file, err := os.Open(path)
	if err != nil {
		return metrics{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := folder.ReadText(file, maxMetricsFile)
	var iterations []report.Metric
	if err == nil {
		iterations, err = report.ParseMetrics(text)
	}
	if err != nil {
		return metrics{}, loop.Problemf("read %s: %v", path, err).Fix("name the loop by its id to use its journal")
	}
	return metrics{Iterations: iterations, Total: report.Total(iterations)}, nil
}

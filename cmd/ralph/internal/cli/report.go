package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// reportFlags holds the flags of `ralph report`, which choose the report's format and where it is written.
type reportFlags struct {
	html, open bool
	output     string
}

func (f reportFlags) isPage() bool {
	return f.html || f.open || strings.EqualFold(filepath.Ext(f.output), ".html")
}

func reportCommand(a *app) *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:     "report [ID]",
		Short:   "Tell what the latest loop did, as Markdown or as a page",
		Example: "  ralph report\n  ralph report --open\n  ralph report --html -o night.html",
		Args:    arguments(0, 1),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
			l, err := p.Loop(cmp.Or(cmp.Or(args...), a.loopID))
			if err != nil {
				return err
			}
			r, err := l.FullReport(ctx, control.ReportDepth{Patches: flags.isPage()})
			if err != nil {
				return err
			}
			return writeReport(a, p, r, flags)
		}),
	}
	cmd.Flags().BoolVar(&flags.html, "html", false, "make one self-contained page")
	cmd.Flags().BoolVar(&flags.open, "open", false, "make the page and open it in a browser")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write to `FILE`; one that ends in .html gets the page")
	return a.aboutLoop(cmd)
}

// reportOf returns the report of the loop that the command's argument names. If there is no argument, the flag --loop
// chooses the loop.
func reportOf(a *app, p *launch.Project, args []string) (report.Report, error) {
	l, err := p.Loop(cmp.Or(cmp.Or(args...), a.loopID))
	if err != nil {
		return report.Report{}, err
	}
	return l.Report()
}

func writeReport(a *app, p *launch.Project, r report.Report, flags reportFlags) error {
	var document bytes.Buffer
	var err error
	switch {
	case a.JSON && (flags.html || flags.open):
		return loop.Problemf("a report is JSON or a page, not both").Fix("drop --json, or --html and --open")
	case a.JSON:
		err = json.NewEncoder(&document).Encode(r)
	case flags.isPage():
		err = r.HTML(&document)
	default:
		document.WriteString(r.Markdown())
	}
	if err != nil {
		return err
	}
	path := a.path(flags.output)
	if flags.output == "" || flags.output == "-" {
		if !flags.open {
			_, err := document.WriteTo(a.Stdout)
			return err
		}
		// The user has asked to open the report's page but has named no file for it. The page goes in ralph's state
		// folder, where no agent can change it and git does not see it.
		path = filepath.Join(p.Dir(), "report.html")
	}
	if err := os.WriteFile(path, document.Bytes(), 0o666); err != nil {
		return loop.Problemf("the report cannot be written (%v)", err).Fix("name another file with -o")
	}
	a.Progress().Text("Wrote " + path)
	if !flags.open {
		return nil
	}
	if err := browser.OpenFile(path); err != nil {
		return loop.Problemf("no browser could be started (%v)", err).Fix("open %s yourself", path)
	}
	return nil
}

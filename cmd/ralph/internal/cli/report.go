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

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// reportFlags say in which form a report goes where.
type reportFlags struct {
	html, open bool
	output     string
}

func (f reportFlags) isPage() bool {
	return f.html || f.open || strings.EqualFold(filepath.Ext(f.output), ".html")
}

func (a *app) reportCommand() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use: "report [ID]", Short: "Tell what the latest loop did, as Markdown or as a page",
		Example: "  ralph report\n  ralph report --open\n  ralph report --html -o night.html", Args: arguments(0, 1),
		RunE: a.inProject(func(ctx context.Context, p project, args []string) error {
			l, err := p.Loop(cmp.Or(cmp.Or(args...), a.loop))
			if err != nil {
				return err
			}
			r, err := l.FullReport(ctx, control.ReportDepth{Patches: flags.isPage()})
			if err != nil {
				return err
			}
			return a.publish(p, r, flags)
		}),
	}
	cmd.Flags().BoolVar(&flags.html, "html", false, "make one self-contained page")
	cmd.Flags().BoolVar(&flags.open, "open", false, "make the page and open it in a browser")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write to `FILE`; one that ends in .html gets the page")
	return a.aboutLoop(cmd)
}

// reportOf gives the account of the loop that the one argument names, or else --loop.
func (a *app) reportOf(p project, args []string) (report.Report, error) {
	l, err := p.Loop(cmp.Or(cmp.Or(args...), a.loop))
	if err != nil {
		return report.Report{}, err
	}
	return l.Report()
}

func (a *app) publish(p project, r report.Report, flags reportFlags) error {
	var document bytes.Buffer
	var err error
	switch {
	case a.json && (flags.html || flags.open):
		return loop.Problemf("a report is JSON or a page, not both").Fix("drop --json, or --html and --open")
	case a.json:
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
			_, err := document.WriteTo(a.stdout)
			return err
		}
		// Out of the agent's reach, and of git's.
		path = filepath.Join(p.Dir(), "report.html")
	}
	if err := os.WriteFile(path, document.Bytes(), 0o666); err != nil { //nolint:gosec // the user's file, under the user's umask
		return loop.Problemf("the report cannot be written (%v)", err).Fix("name another file with -o")
	}
	a.progress().Text("Wrote " + path)
	if !flags.open {
		return nil
	}
	if err := browser.OpenFile(path); err != nil {
		return loop.Problemf("no browser could be started (%v)", err).Fix("open %s yourself", path)
	}
	return nil
}

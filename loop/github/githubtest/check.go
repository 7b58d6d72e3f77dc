package githubtest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// job is one run of a CI check. The mock treats each script ci/*.sh in a commit as a check, and runs the script itself.
type job struct {
	commit, name, log string
	passed            bool
}

// runChecks runs the checks of a commit, unless they have run before. It reports whether they had run before.
func (s *Server) runChecks(commit string) (hadRun bool) {
	dir := filepath.Join(s.dir, "checkouts", commit)
	if _, err := os.Stat(dir); err == nil {
		return true
	}
	_ = os.MkdirAll(dir, 0o700)
	repositories, _ := filepath.Glob(filepath.Join(s.dir, "*", path.Base(Project)+".git"))
	for _, repository := range repositories {
		const export = `git --git-dir "$1" archive "$2" | tar -x -C "$3"`
		// The mock does not know which repository holds the commit, so it tries to export the commit from each of them.
		// The errors from those that lack the commit are ignored.
		_ = exec.Command("sh", "-c", export, "sh", repository, commit, dir).Run()
	}
	scripts, _ := filepath.Glob(filepath.Join(dir, "ci", "*.sh"))
	for _, script := range scripts {
		command := exec.Command("sh", script)
		command.Dir = dir
		out, err := command.CombinedOutput()
		s.jobs = append(s.jobs, job{commit, strings.TrimSuffix(filepath.Base(script), ".sh"), string(out), err == nil})
	}
	return false
}

// checkRuns answers a request for the CI checks of a commit or a branch. To imitate a slow CI, it shows the checks as
// still running if they have not run before and the request names a commit id.
func (s *Server) checkRuns(r *http.Request) reply {
	commit := r.PathValue("ref")
	branch, isBranch := strings.CutPrefix(commit, "heads/")
	if isBranch {
		commit = s.tip(Project, branch)
	}
	hasEnded := s.runChecks(commit) || isBranch
	var runs []object
	for i, j := range s.jobs {
		run := object{
			"id": i + 1, "name": j.name, "head_sha": commit, "status": "completed", "conclusion": "failure",
			"html_url": fmt.Sprintf("http://%s/%s/runs/%d", Host, Project, i+1),
			"app":      object{"slug": "github-actions"}, "output": object{"title": nil, "summary": nil, "text": nil},
		}
		if !hasEnded {
			run["status"], run["conclusion"] = "in_progress", nil
		} else if j.passed {
			run["conclusion"] = "success"
		}
		if j.commit == commit {
			runs = append(runs, run)
		}
	}
	page, link := paged(r, runs)
	return reply{http.StatusOK, object{"total_count": len(runs), "check_runs": page}, link}
}

// combinedStatus answers that a commit has no statuses. GitHub gives such a commit the state "pending".
func combinedStatus(*http.Request) reply {
	return ok(object{"state": "pending", "total_count": 0, "statuses": []object{}})
}

func redirectToLog(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, "/mock/logs/"+r.PathValue("id"), http.StatusFound)
}

// serveLog answers with a job's output, and adds timestamps and colours as GitHub Actions does.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	w.Header().Set("Content-Type", "text/plain")
	log := "\x1b[36;1mRun the check\x1b[0m\n" + s.jobs[id-1].log +
		"##[error]Process completed with exit code 1.\nCleaning up orphan processes\n"
	for line := range strings.Lines(log) {
		_, _ = fmt.Fprint(w, "2030-01-01T00:00:00.0000000Z ", line)
	}
}

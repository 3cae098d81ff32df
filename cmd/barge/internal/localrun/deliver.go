package localrun

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/cmd/barge/internal/terminal"
	"github.com/barge/barge/shared/export"
)

// maxTerminalOnlyRows is the maximum number of new results that are written to a terminal without a copy on disk.
const maxTerminalOnlyRows = 100

// writeOutput writes every row's result. newResults has those of the pending rows.
func (j *Job) writeOutput(p *plan, state *runState, newResults export.Lines) error {
	if err := j.writeTarget(j.Output, p, newResults, requireAllRows); err != nil {
		return fmt.Errorf("write the results: %w", err)
	}
	if j.Output.Path != "" || !terminal.IsTerminal(os.Stdout) || p.pendingRowCount <= maxTerminalOnlyRows {
		return nil
	}
	path := state.path + j.Format.Extension // outside the state directory, which is removed
	if err := j.writeFile(path, p, newResults, requireAllRows); err != nil {
		return fmt.Errorf("write a copy of the results: %w", err)
	}
	fmt.Fprintf(os.Stderr, "The output was a terminal, so a copy of the results is in %s\n", terminal.EscapeLine(path))
	return nil
}

// savePartialResults writes the finished rows of a run that cannot continue, so
// that reading them does not take a larger budget or a working upstream. They go
// to the state directory, because the output exists only for a finished run.
func (s *session) savePartialResults(ctx context.Context, state *runState) {
	select {
	case <-s.serverDone:
		return
	default:
	}
	if s.chain[0].RequestCounts.Completed == 0 && len(s.chain) == 1 {
		return
	}
	path := state.getSidecarPath(s.plan.selectionID, "partial"+s.job.Format.Extension)
	first, err := s.results.Open(ctx, caller, s.chain[0].ID)
	if err == nil {
		err = s.job.writeFile(path, s.plan, first.Merged(ctx), omitUnfinishedRows)
	}
	if err != nil {
		s.display.PrintMessage(fmt.Sprintf("The rows finished so far could not be written to %s: %v", path, err))
		return
	}
	s.display.PrintMessage("The rows finished so far are in " + path)
}

// writeFile writes a file that only its owner can read, like the rest of a run's state.
func (j *Job) writeFile(path string, p *plan, newResults export.Lines, gaps gapPolicy) error {
	target, err := output.Prepare(path)
	if err != nil {
		return err
	}
	target.IsPrivate = true
	return j.writeTarget(target, p, newResults, gaps)
}

func (j *Job) writeTarget(target *output.Target, p *plan, newResults export.Lines, gaps gapPolicy) error {
	target.TempFileID = p.runID
	target.Endpoint = p.Endpoint
	return target.Write(func(w io.Writer) error { return p.writeResults(w, j.Format, newResults, gaps) })
}

package localrun

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/cmd/barge/internal/resultfile"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/spool"
)

// resultFilter reports whether the row of a request takes the result that was found for it.
type resultFilter func(*reuse.Request, *result.Line) bool

func keepEveryResult(*reuse.Request, *result.Line) bool { return true }

// applyReuse takes the results that shouldKeep selects from the files of earlier pilots, and from j.Reuse.
func (j *Job) applyReuse(p *plan, scratchDir string, shouldKeep resultFilter) error {
	if j.Reuse == "" && len(p.pilotPaths) == 0 {
		return nil
	}
	previous := reuse.NewIndex(spool.Options{Directory: scratchDir})
	defer previous.Close()
	// j.Reuse may be a pilot's output. A result that is added twice could go to two rows.
	isFromPilot := map[[2]string]bool{}
	for _, path := range p.pilotPaths {
		err := readPrevious(path, scratchDir, func(entry *resultfile.Entry) error {
			key := [2]string{entry.ID, entry.RequestHash}
			if isFromPilot[key] || !entry.Succeeded {
				return nil
			}
			isFromPilot[key] = true
			return entry.AddTo(previous)
		})
		if err != nil {
			return err
		}
	}
	if j.Reuse != "" {
		err := readPrevious(j.Reuse, scratchDir, func(entry *resultfile.Entry) error {
			if isFromPilot[[2]string{entry.ID, entry.RequestHash}] {
				return nil
			}
			return entry.AddTo(previous)
		})
		// A recurring command whose --reuse is its --output has no such file on its first run.
		isFirstRun := errors.Is(err, os.ErrNotExist) && filepath.Clean(j.Reuse) == filepath.Clean(j.Output.Path)
		if err != nil && !isFirstRun {
			return err
		}
	}
	if err := j.checkLimitKeepsResults(p, previous); err != nil {
		return err
	}
	return p.takeResults(previous, j.describeRows(p), shouldKeep)
}

func (j *Job) checkLimitKeepsResults(p *plan, previous *reuse.Index) error {
	if j.Files.Options.Limit > 0 && previous.Len() > p.Rows && j.Output.IsSameFile(j.Reuse) {
		return exit.Invalidf("with --limit, the %d results in %s would be replaced by %d; choose another --output",
			previous.Len(), j.Reuse, p.Rows)
	}
	return nil
}

func (j *Job) describeRows(p *plan) reuse.Batch {
	return reuse.Batch{Config: j.Config, Endpoint: p.Endpoint, Dedupe: j.Dedupe, ForEachLine: p.lines.ForEachLine}
}

// readPrevious visits the entries of the output at path.
func readPrevious(path, scratchDir string, visit func(*resultfile.Entry) error) error {
	return openPrevious(path, scratchDir, func(reader *resultfile.Reader) error { return reader.ForEachEntry(visit) })
}

// openPrevious calls read with the output at path.
func openPrevious(path, scratchDir string, read func(*resultfile.Reader) error) error {
	file, err := input.Open(path)
	if err != nil {
		return fmt.Errorf("--reuse: %w", err)
	}
	defer file.Close()
	reader, err := resultfile.NewReader(file, scratchDir)
	if err == nil {
		defer reader.Close()
		err = read(reader)
	}
	if err != nil {
		return exit.Invalidf("--reuse: %s: %w", path, err)
	}
	return nil
}

// takeResults spools the previous result of each row of b that has one and for which shouldKeep is true, and
// marks the row as reused.
func (p *plan) takeResults(previous *reuse.Index, b reuse.Batch, shouldKeep resultFilter) error {
	selection := sha256.New()
	err := previous.Match(b, func(request *reuse.Request, found *result.Line) error {
		if found == nil || !shouldKeep(request, found) {
			return nil
		}
		fmt.Fprintln(selection, request.Row)
		p.isReused.Set(uint(request.Row))
		p.pendingRowCount--
		p.reusedIncomplete.Add(found.Generation.Incomplete)
		p.reuseSavings.Add(request.ComputeSavings())
		p.reusedByModel.addReusedRow(request.Line.Model, found.Generation.Incomplete)
		found.Batch = "reused_" + p.runID
		return p.reused.WriteLine(found.Encode())
	})
	if p.pendingRowCount < p.Rows {
		p.selectionID = formatDigest(selection)
	}
	return err
}

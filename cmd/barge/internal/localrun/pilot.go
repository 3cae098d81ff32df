package localrun

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/barge/barge/cmd/barge/internal/output"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/pilot"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
)

// A pilot has the run id of the full run. It leaves a copy of its results beside the state directory, which later
// pilots and the full run reuse. The full run removes it.
const (
	pilotInfix     = ".pilot-"
	pilotExtension = ".jsonl"
)

// pilotSelectionFormat is the selection id of a pilot: the value of --pilot, and a hash of the pending rows.
const pilotSelectionFormat = "pilot%d-%s"

// selectPilotRows reduces the pending rows of p to those of a pilot's sample that no earlier pilot has run.
func (j *Job) selectPilotRows(p *plan, root string) (err error) {
	input := pilot.Input{Batch: j.describeRows(p), VariantCount: j.Files.Options.CountVariants()}
	// Only j.Reuse reduces the population, so that a repeated pilot has the same sample.
	err = j.applyReuse(p, root, func(request *reuse.Request, _ *result.Line) bool {
		input.IsReused.Set(uint(request.Row))
		return false
	})
	if err != nil {
		return err
	}
	if p.sample, err = pilot.Draw(input, j.Pilot); err != nil {
		return err
	}
	if p.pilotPaths, err = listPilotFiles(root, p.runID); err != nil {
		return err
	}
	err = j.applyReuse(p, root, func(request *reuse.Request, found *result.Line) bool {
		isSampled := p.sample.Rows.Test(uint(request.Row))
		if isSampled {
			p.reusedSample.addSampledRow(request.Line.Model, found.Generation)
		}
		return isSampled || input.IsReused.Test(uint(request.Row))
	})
	pendingRows := p.sample.Rows.Difference(&p.isReused)
	p.pendingRowCount = int(pendingRows.Count())
	selection := sha256.New()
	for row := range pendingRows.EachSet() {
		fmt.Fprintln(selection, row)
	}
	p.selectionID = fmt.Sprintf(pilotSelectionFormat, j.Pilot, formatDigest(selection))
	return err
}

// warnOfUnfinishedPilots names each interrupted pilot other than that of p, since p cannot reuse its responses.
func warnOfUnfinishedPilots(w io.Writer, p *plan, state *runState) {
	entries, _ := os.ReadDir(state.dataDir("")) // a new run has no such directory
	for _, entry := range entries {
		var rowCount int
		var digest string
		_, err := fmt.Sscanf(entry.Name(), pilotSelectionFormat, &rowCount, &digest)
		if err == nil && entry.IsDir() && entry.Name() != p.selectionID && !state.isDelivered(entry.Name()) {
			fmt.Fprintf(w, "A pilot of these rows is unfinished, so this run pays for its rows again. To reuse them, "+
				"press Ctrl-C and first run the command with --pilot %d.\n", rowCount)
		}
	}
}

// savePilotResults stores results, which are those of p's sample, for the full run.
func savePilotResults(p *plan, state *runState, results export.Lines) error {
	path := state.path + pilotInfix + p.selectionID + pilotExtension
	if err := os.RemoveAll(path); err != nil { // an earlier output has its results
		return err
	}
	target, err := output.Prepare(path)
	if err != nil {
		return err
	}
	target.IsPrivate = true
	return target.Write(func(w io.Writer) error { return export.WriteJSONL(w, results) })
}

// listPilotFiles returns the paths of the results that pilots of the run runID have left under root.
func listPilotFiles(root, runID string) (paths []string, err error) {
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), formatStateName(runID)+pilotInfix) {
			paths = append(paths, filepath.Join(root, entry.Name()))
		}
	}
	return paths, err
}

func removeFiles(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

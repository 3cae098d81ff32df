package localrun

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/pilot"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

// plan is a run's rows, and which of them have a result already. It has its own
// copy of both, so the user's files may change while it runs.
type plan struct {
	*input.Summary
	runID       string // a hash of the requests and their routes
	selectionID string // a hash of the reused rows' numbers, or "all" if every row is pending

	columnPrefix string

	scratchDir      string
	lines           *spool.File   // a batch line for each row
	reused          *spool.File   // a result line for each reused row
	isReused        bitset.BitSet // by row number
	pendingRowCount int

	sample     *pilot.Sample        // nil unless the run is a pilot
	pilotPaths []string             // the results of earlier pilots
	override   *rows.ParamsOverride // of the pending rows; nil without --redo

	reusedByModel    modelCountsList
	reusedIncomplete batch.IncompleteCounts
	reuseSavings     batch.Savings
	reusedSample     modelCountsList // the rows of sample that an earlier pilot ran, with their usage and cost
}

func (j *Job) buildPlan(scratchDir string) (_ *plan, err error) {
	p := &plan{selectionID: "all", columnPrefix: j.Files.Options.ColumnPrefix, scratchDir: scratchDir}
	p.lines = spool.New(spool.Options{Directory: scratchDir})
	p.reused = spool.New(spool.Options{Directory: scratchDir})
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	requests := sha256.New()
	j.Files.ScratchDir = scratchDir
	p.Summary, err = j.Files.Read(func(line []byte) error {
		requests.Write(line)
		return p.lines.WriteLine(line)
	})
	if err != nil {
		return nil, err
	}
	if err := p.CheckRoutes(j.Config); err != nil {
		return nil, err
	}
	if err := j.checkPrices(p.Summary); err != nil {
		return nil, err
	}
	if err := j.Format.CheckCapacity(p.describeInput()); err != nil {
		return nil, exit.Invalidf("%w", err)
	}
	describeRouting(requests, j.Config, p.Summary)
	if j.Dedupe == batch.DedupeAll || j.Dedupe == batch.DedupeOff { // the default adds nothing, so older runs resume
		requests.Write([]byte(j.Dedupe))
	}
	if len(j.Redo) > 0 { // they replace the rows' own
		requests.Write(j.Files.Options.Params)
	}
	p.runID = formatDigest(requests)
	p.pendingRowCount = p.Rows
	return p, j.selectPendingRows(p, scratchDir)
}

// selectPendingRows excludes the rows that have a result already, and those that a pilot does not sample.
func (j *Job) selectPendingRows(p *plan, root string) (err error) {
	if len(j.Redo) > 0 {
		return j.applyRedo(p, root)
	}
	if j.Pilot > 0 {
		return j.selectPilotRows(p, root)
	}
	if p.pilotPaths, err = listPilotFiles(root, p.runID); err != nil {
		return err
	}
	return j.applyReuse(p, root, keepEveryResult)
}

// isPending reports whether the row, numbered from 1, belongs in the run's batch.
func (p *plan) isPending(row int) bool {
	return !p.isReused.Test(uint(row)) && (p.sample == nil || p.sample.Rows.Test(uint(row)))
}

func (p *plan) countReusedRows() int { return int(p.isReused.Count()) }

func formatDigest(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:12]) }

func (p *plan) close() {
	p.lines.Close()
	p.reused.Close()
}

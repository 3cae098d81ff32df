package batch

import "time"

// notRunLineBytes estimates the compressed line that the error file has for a row without a result.
const notRunLineBytes = 64

// ResultStorage is the size of an unended batch's results.
type ResultStorage struct {
	// LineBytes is the size of their lines, as the batch's files will have them.
	LineBytes int64 `json:"lines,omitzero"`
	// OutputBytes estimates the compressed size of those lines.
	OutputBytes int64 `json:"output,omitzero"`
	// IndexBytes is the part of OutputBytes that the notifier's index frees while the files are written.
	IndexBytes int64 `json:"index,omitzero"`
}

// EstimateOutputBytes returns the disk space that the batch's files would take if it stopped now.
func (r *Record) EstimateOutputBytes() int64 {
	if r.Schedule != nil {
		return 0
	}
	return r.Storage.OutputBytes + notRunLineBytes*int64(r.Total-r.DoneCount())
}

// Abandon ends a batch that has stopped or is finalizing, without files. It does nothing to any other, nor to one
// that a provider may still be running.
func (r *Record) Abandon(now time.Time) {
	hasOpenParts := r.Native != nil && !r.Native.Drained
	if r.Status == Finalizing || r.FinalStatus != "" && !hasOpenParts {
		totals := r.Totals
		totals.NotRun += r.Total - r.DoneCount()
		r.End(totals, "", "", now)
	}
}

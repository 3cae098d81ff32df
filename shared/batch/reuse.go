package batch

import "fmt"

// Dedupe selects the identical requests of a batch that share one call. Its zero value means DedupeAuto.
type Dedupe string

// The values of Dedupe.
const (
	DedupeAuto Dedupe = "auto" // deterministic requests
	DedupeAll  Dedupe = "all"
	DedupeOff  Dedupe = "off"
)

// Validate returns an error unless d is one of the values of Dedupe.
func (d Dedupe) Validate() error {
	switch d {
	case "", DedupeAuto, DedupeAll, DedupeOff:
		return nil
	}
	return fmt.Errorf("dedupe must be auto, all or off; got %.40q", string(d))
}

// Reuse selects the earlier batches from which rows take results. A template's runs inherit it. A retry does not,
// since its parent has taken those results.
type Reuse struct {
	BatchIDs    []string `json:"batch_ids,omitzero"`
	PreviousRun bool     `json:"previous_run,omitzero"` // of the template
}

// IsEnabled reports whether r selects any batch.
func (r Reuse) IsEnabled() bool { return len(r.BatchIDs) > 0 || r.PreviousRun }

// Preparation is the state of the step that stores the results of reused rows, and a reference for each duplicate
// row. It is empty for a batch that is known to have neither.
type Preparation string

// The values of Preparation.
const (
	PreparationPending Preparation = "pending"
	PreparationDone    Preparation = "done"
)

// IsPreparing reports whether the rows that need a call are not known yet, so that none may start.
func (r *Record) IsPreparing() bool { return r.Preparation == PreparationPending && !r.IsStopped() }

// CountReusedRows returns how many of the rows that succeeded made no call.
func (t *Totals) CountReusedRows() int { return int(t.Savings.DuplicateRows + t.Savings.ReusedRows) }

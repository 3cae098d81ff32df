package barge

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/barge/barge/internal/datadir"
	"github.com/barge/barge/internal/integrity"
)

type (
	// DamageError is the error of a start on a damaged data directory. It has the Directory and its Findings.
	DamageError = integrity.DamageError
	// Findings is a list of findings in the order of their discovery.
	Findings = integrity.Findings
	// Finding is one result of Check or Repair: a Kind, the Name of a file or record, and a Message.
	Finding = integrity.Finding
	// FindingKind is "damaged", "orphaned", "recovered" or "lost".
	FindingKind = integrity.Kind
)

// CheckReport is the result of Check or Repair.
type CheckReport struct {
	// IsDamaged is true if a server would not start, or could not read some data.
	IsDamaged bool     `json:"damaged"`
	Findings  Findings `json:"findings"`
	// OriginalsDirectory is where a repair has put the damaged files, or empty.
	OriginalsDirectory string `json:"originals_directory,omitzero"`
}

// Check verifies all data in opts.DataDir, which no server may be using. It changes nothing.
func Check(ctx context.Context, opts Options) (*CheckReport, error) {
	report, err := datadir.Check(ctx, opts.DataDir)
	return (*CheckReport)(report), err
}

// Repair recovers what can be read from opts.DataDir, so that a server starts on it again. It preserves the damaged
// files, and can be repeated after an interruption.
func Repair(ctx context.Context, opts Options) (*CheckReport, error) {
	report, err := datadir.Repair(ctx, opts.DataDir, cmp.Or(opts.Log, slog.Default()))
	return (*CheckReport)(report), err
}

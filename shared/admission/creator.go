// Package admission is the creation path of batches. A create, a retry, a manual
// run of a template and a cron tick all go through Creator.Create, so that each
// gets the same checks, initial state and trace.
package admission

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/cron"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// Creator admits, starts, traces and stores new batches. All fields are required,
// except that Telemetry may be zero.
type Creator struct {
	Config    *config.Live
	Store     *store.Store
	Budget    *budget.Ledger
	Disk      *disk.Guard
	Telemetry telemetry.Service
	// RPC looks up a template's key in a gateway.
	RPC *rpc.Client
	// IsEmbedded is true if this process embeds the NATS server, so that there is no other process.
	IsEmbedded bool

	claimLocks sync.Map // a *sync.Mutex for each workspace
}

// Request describes a batch to create.
type Request struct {
	// Caller becomes the owner of the batch, and its rights apply.
	Caller api.Caller
	// Record has the batch's input and settings. Create completes it in place.
	Record *batch.Record
	// UploadID is the upload that holds Record's rows, if any.
	UploadID string
	// OnAdmitted, if not nil, runs after admission and before Record starts. It does what a rejected request must
	// not do, such as reserving an idempotency key or committing rows. Record.ID must be set when it returns.
	OnAdmitted func() error
	// StartTime is the batch's creation time. The default is the time at which OnAdmitted returns.
	StartTime time.Time
}

// CheckDisk returns an error that wraps disk.ErrFull if there is no space for a
// new batch. It is separate from Create because it is transient, and must
// precede the writing of rows.
func (c *Creator) CheckDisk() error { return c.Disk.Check(disk.Input) }

// Create admits request.Record, starts it, and stores it in the trace of ctx. The error wraps store.ErrExists if a
// batch has its id already, and satisfies IsRejection if the configuration forbids the batch. See also
// IsLackOfCapacity.
func (c *Creator) Create(ctx context.Context, request Request) error {
	record := request.Record
	if err := c.Admit(ctx, request.Caller, record); err != nil {
		return err
	}
	if err := c.checkOutputSpace(record); err != nil {
		return err
	}
	release, err := c.Claim(ctx, Demand{
		Workspace: record.Workspace, Content: record.Lines, IsBatch: record.Schedule == nil, UploadID: request.UploadID,
	})
	if err != nil {
		return err
	}
	defer release()
	if request.OnAdmitted != nil {
		if err := request.OnAdmitted(); err != nil {
			return err
		}
	}
	startRecord(record, cmp.Or(request.StartTime, time.Now()))
	if c.needsPreparation(ctx, record) {
		record.Preparation = batch.PreparationPending
	}
	template := c.Store.Catalog.Active(record.TemplateID)
	return c.Telemetry.Enqueue(ctx, record, template, func(ctx context.Context) error {
		return c.Store.Batches.Create(ctx, record.ID, record)
	})
}

// startRecord sets the initial state of a new record. Nothing else does.
func startRecord(record *batch.Record, now time.Time) {
	record.Start(now)
	if record.Schedule != nil {
		record.Schedule.NextRunAt = cron.NextRunAt(record.Schedule, now)
	}
}

// IsRejection reports whether err says that the configuration forbids a batch,
// rather than that the check itself failed.
func IsRejection(err error) bool {
	rejection, ok := errors.AsType[*api.Error](err)
	return ok && rejection.Status < http.StatusInternalServerError
}

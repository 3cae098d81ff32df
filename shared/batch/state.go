package batch

import (
	"fmt"
	"time"
)

// Status is a batch's state, under OpenAI's names. Input is checked before a
// batch exists, so only one that waits for its input batch is Validating.
type Status string

// The statuses.
const (
	Scheduled  Status = "scheduled"
	Validating Status = "validating"
	InProgress Status = "in_progress"
	Finalizing Status = "finalizing"
	Cancelling Status = "cancelling"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Expired    Status = "expired"
	Cancelled  Status = "cancelled"
)

// HasEnded reports whether the status is final.
func (s Status) HasEnded() bool {
	return s == Completed || s == Failed || s == Expired || s == Cancelled
}

// IsValid reports whether s is one of the API's statuses.
func (s Status) IsValid() bool {
	return s.HasEnded() || s == Scheduled || s == InProgress || s == Finalizing || s == Cancelling || s == Validating
}

// StateError says that a batch's status does not allow a change.
type StateError struct {
	Action string
	Status Status
}

func (e *StateError) Error() string {
	return fmt.Sprintf("cannot %s a batch that is %s", e.Action, e.Status)
}

// IsPaused reports whether the batch waits to be resumed.
func (r *Record) IsPaused() bool { return !r.PausedAt.IsZero() }

// IsStopped reports whether the batch will never start another of the rows that it has.
func (r *Record) IsStopped() bool { return r.Status != InProgress || r.FinalStatus != "" }

// IsOverdue reports whether the deadline has passed.
func (r *Record) IsOverdue(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}

// IsRunnable reports whether a row of the batch may start now.
func (r *Record) IsRunnable(now time.Time) bool {
	return !r.IsStopped() && !r.IsPaused() && !r.IsOverdue(now)
}

// The methods below are the state machine. Each is idempotent, and each runs
// inside a compare-and-set on the record.

// Start makes a new record a running batch, or a template if it has a Schedule,
// whose NextRunAt the caller sets.
func (r *Record) Start(now time.Time) {
	r.Status = InProgress
	r.CreatedAt = now
	if r.Schedule != nil {
		r.Status = Scheduled
	}
	if r.PendingInput != nil {
		r.Status = Validating
		r.Native = nil // it is chosen with the rows
	}
	r.setDeadline()
}

func (r *Record) setDeadline() {
	if window, err := ParseWindow(r.CompletionWindow); err == nil && r.Schedule == nil {
		r.ExpiresAt = r.CreatedAt.Add(window)
	}
}

// CanStop reports whether the batch runs, or waits for its input.
func (r *Record) CanStop() bool { return !r.IsStopped() || r.IsWaitingForInput() }

// checkModifiable returns a *StateError for action unless r is a template or has not stopped.
func (r *Record) checkModifiable(action string) error {
	if r.Status == Scheduled || r.CanStop() {
		return nil
	}
	if r.Status == InProgress {
		return &StateError{Action: action, Status: r.FinalStatus}
	}
	return &StateError{Action: action, Status: r.Status}
}

// Pause stops new calls, or a template's runs, until Resume.
func (r *Record) Pause(now time.Time) error {
	err := r.checkModifiable("pause")
	if err == nil && !r.IsPaused() {
		r.PausedAt = now
	}
	return err
}

// PauseWithReason is a Pause by Barge itself, with the reason to show to users.
func (r *Record) PauseWithReason(reason string, now time.Time) error {
	err := r.Pause(now)
	if err == nil {
		r.PauseReason = reason
	}
	return err
}

// Resume undoes Pause. On a batch that is not paused it does nothing, even one
// that has ended: a repeated resume may find it ended.
// A template skips the ticks that passed while it was paused: it is next
// due at nextRunAt, which any other record ignores.
func (r *Record) Resume(now, nextRunAt time.Time) {
	if r.IsPaused() && r.Schedule != nil {
		r.Schedule.NextRunAt = nextRunAt
	}
	r.endPause(now)
}

// endPause adds to PausedSeconds the part of the current pause in which the batch had rows.
func (r *Record) endPause(now time.Time) {
	if r.IsPaused() && r.Schedule == nil && r.Total > 0 {
		r.PausedSeconds += max(min(now.Sub(r.PausedAt), now.Sub(r.GetStartTime())), 0).Seconds()
	}
	r.PausedAt = time.Time{}
	r.PauseReason = ""
}

// SetPriority changes the priority of the batch's remaining rows.
func (r *Record) SetPriority(priority int) error {
	err := r.checkModifiable("change")
	if err == nil {
		r.Priority = priority
	}
	return err
}

// SetWindow moves the deadline, which counts from creation.
func (r *Record) SetWindow(window string) error {
	err := r.checkModifiable("change")
	if err == nil {
		r.CompletionWindow = window
		r.setDeadline()
	}
	return err
}

// Cancel stops the batch. The notifier ends it once its calls have drained.
func (r *Record) Cancel(now time.Time) error {
	if r.FinalStatus == Cancelled {
		return nil
	}
	if err := r.checkModifiable("cancel"); err != nil {
		return err
	}
	r.stop(Cancelled, now)
	if !r.Status.HasEnded() {
		r.Status = Cancelling
	}
	return nil
}

// ForceCancel is a Cancel that aborts the calls in flight. A batch that has
// stopped, and is waiting for its calls, keeps the status that it will end with.
func (r *Record) ForceCancel(now time.Time) error {
	if r.FinalStatus == "" || r.Status.HasEnded() {
		if err := r.Cancel(now); err != nil {
			return err
		}
	}
	if !r.Status.HasEnded() {
		r.Forced = true
	}
	return nil
}

// Expire stops a batch whose deadline has passed.
func (r *Record) Expire(now time.Time) {
	if r.CanStop() && r.IsOverdue(now) {
		r.stop(Expired, now)
	}
}

// Fail stops a batch that cannot continue.
func (r *Record) Fail(cause string, now time.Time) {
	if r.CanStop() {
		r.Failure = cause
		r.stop(Failed, now)
	}
}

// stop ends a template or a batch without rows at once, since it has no calls to await and no files to write.
func (r *Record) stop(finalStatus Status, now time.Time) {
	r.FinalStatus = finalStatus
	r.StoppedAt = now
	if r.Status == Scheduled || r.IsWaitingForInput() {
		r.Status = finalStatus
		r.PendingInput = nil
		r.EndedAt = now
	}
	r.endPause(now)
}

// UpdateProgress sets totals, unless the record has later ones.
func (r *Record) UpdateProgress(totals Totals) {
	if !r.Status.HasEnded() && totals.IsAfter(&r.Totals) {
		r.Totals = totals
	}
}

// Finalize records that every row has its result and the files are being written.
func (r *Record) Finalize(totals Totals, now time.Time) {
	r.UpdateProgress(totals)
	if !r.IsStopped() {
		r.Status = Finalizing
		r.FinalizingAt = now
		r.endPause(now)
	}
}

// End sets the final status and the ids of the files, which must exist.
func (r *Record) End(totals Totals, outputFileID, errorFileID string, now time.Time) {
	if r.Status.HasEnded() {
		return
	}
	r.Finalize(totals, now)
	r.Totals = totals
	r.Storage = ResultStorage{}
	r.OutputFileID = outputFileID
	r.ErrorFileID = errorFileID
	r.EndedAt = now
	// An acknowledged cancel is final even if every row finished. Any other
	// batch whose rows all ran is completed, even past its deadline.
	r.Status = r.FinalStatus
	if r.FinalStatus != Cancelled && totals.NotRun == 0 {
		r.Status = Completed
	}
}

// Delete reduces an ended batch to a tombstone: its spend, which stays counted,
// and the counts for its final event, which may not be published yet.
func (r *Record) Delete() error {
	if !r.Status.HasEnded() {
		return &StateError{Action: "delete", Status: r.Status}
	}
	*r = Record{
		ID: r.ID, Workspace: r.Workspace, Status: r.Status, Deleted: true, CreatedAt: r.CreatedAt, EndedAt: r.EndedAt,
		Total:     r.Total,
		Succeeded: r.Succeeded, DeadLetters: r.DeadLetters, NotRun: r.NotRun, Spend: r.Spend,
		Skipped: r.Skipped, Incomplete: r.Incomplete, Savings: r.Savings, HasNoIdempotencyKey: r.HasNoIdempotencyKey,
	}
	return nil
}

package native

import (
	"context"
	"net/http"
	"slices"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/spool"
)

// collector turns the outcomes of one part's rows into results and retry states.
// It lasts for one download. An index is a position in part.Rows.
type collector struct {
	batch   *batchState
	record  *batch.Record
	part    *native.Part
	client  *upstreamClient
	config  *config.Live
	schemas *schema.Cache
	results *resultSink

	// inputs is a copy of the part's input lines. Results arrive in any order, and blobs have no random access.
	inputs       *spool.File
	inputOffsets []int64 // by index, followed by the size of inputs
	lineBuffer   []byte

	hasResult        []bool                    // by index
	retryStates      map[int]native.RetryState // by row, for outcomes that are not final
	matchedLineCount int                       // result lines whose ID is a row of the part

	charges result.Charges

	evidence        evidence
	deferredLines   map[int]deferredLine // by index
	errorBodies     *spool.File
	lastFailures    map[int]signature // the updates of batchState.lastFailures
	providerFailure *upstream.Outcome // a row's failure that the provider caused
}

// copyInputs must be called first. It skips the rows that already have a result.
func (c *collector) copyInputs(reader *blob.RowReader) error {
	c.batch.term.mu.Lock()
	for _, row := range c.part.Rows {
		c.hasResult = append(c.hasResult, c.batch.storedRows.Test(uint(row)))
	}
	c.batch.term.mu.Unlock()
	c.inputOffsets = []int64{0}
	for index, row := range c.part.Rows {
		if !c.hasResult[index] {
			text, _, err := reader.Read(row)
			if err != nil {
				return err
			}
			if _, err := c.inputs.Write(text); err != nil {
				return err
			}
		}
		c.inputOffsets = append(c.inputOffsets, c.inputs.Size())
	}
	return nil
}

func (c *collector) close() {
	c.inputs.Close()
	c.errorBodies.Close()
	c.results.close()
}

// readInput returns a line that is valid until the next call.
func (c *collector) readInput(index int) (rows.Line, error) {
	size := int(c.inputOffsets[index+1] - c.inputOffsets[index])
	c.lineBuffer = slices.Grow(c.lineBuffer[:0], size)[:size]
	_, err := c.inputs.ReadAt(c.lineBuffer, c.inputOffsets[index])
	return parseLine(c.record, c.lineBuffer), err
}

// addLine handles one line of the provider's results. It ignores lines of other
// parts, and of rows that have a result.
func (c *collector) addLine(ctx context.Context, resultLine provider.Line) error {
	row, isOfPart := parseRowID(c.part.ID, resultLine.ID)
	if isOfPart && row == controlRowNumber {
		c.evidence.control = new(c.parseResultLine(ctx, newControlLine(c.record.Endpoint, c.part.Model), resultLine).outcome)
	}
	index, found := slices.BinarySearch(c.part.Rows, row)
	if !isOfPart || !found {
		return nil
	}
	c.matchedLineCount++
	if c.hasResult[index] {
		if resultLine.Status == http.StatusOK { // an earlier download stored it
			c.evidence.successCount++
		}
		return nil
	}
	line, err := c.readInput(index)
	if err != nil {
		return err
	}
	latest := c.parseResultLine(ctx, &line, resultLine)
	if latest.outcome.Kind == upstream.Aborted && ctx.Err() != nil { // the next leader checks the line again
		return ctx.Err()
	}
	c.applyCacheOutcome(row, &latest)
	if latest.needsEvidence() {
		return c.deferLine(index, resultLine, &latest.outcome)
	}
	if isResponse(&latest.outcome) {
		c.recordResponse(row)
	}
	delete(c.deferredLines, index)
	return c.applyOutcome(ctx, index, &line, latest)
}

func (c *collector) parseResultLine(
	ctx context.Context,
	line *rows.Line,
	resultLine provider.Line,
) (latest rowOutcome) {
	err := panics.Catch(func() error {
		latest = c.classifyResultLine(ctx, line, resultLine)
		return nil
	})
	if err != nil {
		return rowOutcome{outcome: upstream.NewPanicOutcome(err)}
	}
	return latest
}

func (c *collector) classifyResultLine(ctx context.Context, line *rows.Line, resultLine provider.Line) rowOutcome {
	request := newRequest(c.record, line, c.part.UpstreamModel)
	var outcome upstream.Outcome
	switch resultLine.Outcome {
	case provider.Expired:
		return newUnfinishedOutcome(statusExpired, c.part.CancelRequested)
	case provider.Cancelled:
		return newUnfinishedOutcome(statusCancelled, c.part.CancelRequested)
	case provider.TooLarge:
		outcome = c.client.http.NewTooLargeOutcome()
	case provider.Errored:
		outcome = parseErrorEnvelope(c.client.http, &request, resultLine.Body)
	default:
		outcome = c.client.http.ParseResponse(&request, resultLine.Status, resultLine.RequestID, resultLine.Body)
		outputSchema, _, _ := upstream.LoadSchema(line, c.schemas) // it succeeded before the row was sent
		outcome.ValidateSchema(ctx, outputSchema, line.URL, buffer.FromContext(ctx))
	}
	return rowOutcome{outcome: outcome}
}

// loadRetryState returns the state of row, with the usage of latest.
func (c *collector) loadRetryState(row int, line *rows.Line, latest *upstream.Outcome) retrypolicy.State {
	state := c.batch.readRetryState(row)
	state.Model = c.part.Model
	state.AddCall(latest, line, (*config.Price)(c.part.Price))
	return state
}

// applyOutcome adds the row's result if the outcome is final, and otherwise records its retry state.
func (c *collector) applyOutcome(ctx context.Context, index int, line *rows.Line, latest rowOutcome) error {
	state := c.loadRetryState(c.part.Rows[index], line, &latest.outcome)
	maxAttempts := c.client.settings.MaxAttempts
	if !latest.isNotRun && state.RecordNativeAttempt(&latest.outcome, maxAttempts, c.config.Get(), c.record, line.Model) {
		c.hasResult[index] = true
		delete(c.lastFailures, state.Row)
		return c.results.addResult(ctx, c.part, line, &latest.outcome, state)
	}
	c.retryStates[state.Row] = native.RetryState(state)
	return nil
}

// isPending reports whether no outcome has been applied to the row at index.
func (c *collector) isPending(index int) bool {
	_, hasRetryState := c.retryStates[c.part.Rows[index]]
	return !c.hasResult[index] && !hasRetryState
}

func (c *collector) isComplete() bool {
	for index := range c.part.Rows {
		if _, isDeferred := c.deferredLines[index]; c.isPending(index) && !isDeferred {
			return false
		}
	}
	return true
}

// resolvePendingRows applies its deferred line, or else getOutcome, to each pending row, and stores all results
// and the charge for the other calls. It returns the retry states to persist. getOutcome may be nil if isComplete.
func (c *collector) resolvePendingRows(
	ctx context.Context,
	getOutcome func(row int) rowOutcome,
) (retryStates []native.RetryState, err error) {
	if c.part.HasControlRow && c.evidence.control == nil && getOutcome != nil {
		c.evidence.control = new(getOutcome(controlRowNumber).outcome)
	}
	for index, row := range c.part.Rows {
		if c.isPending(index) {
			if err := c.resolveRow(ctx, index, getOutcome); err != nil {
				return nil, err
			}
		}
		if c.hasResult[index] {
			continue
		}
		state := retrypolicy.State(c.retryStates[row])
		if err := c.chargeAttempt(index, &state); err != nil {
			return nil, err
		}
		if state.Attempts > 0 {
			retryStates = append(retryStates, native.RetryState(state))
		}
	}
	c.writeCharges()
	return retryStates, c.results.flush(ctx)
}

func (c *collector) resolveRow(ctx context.Context, index int, getOutcome func(row int) rowOutcome) error {
	line, err := c.readInput(index)
	if err != nil {
		return err
	}
	var latest rowOutcome
	if deferred, isDeferred := c.deferredLines[index]; isDeferred {
		resultLine, err := c.readDeferredLine(deferred)
		if err != nil {
			return err
		}
		latest = c.parseResultLine(ctx, &line, resultLine)
	} else {
		latest = getOutcome(c.part.Rows[index])
	}
	if latest.needsEvidence() {
		return c.applyFailure(ctx, index, &line, latest.outcome)
	}
	return c.applyOutcome(ctx, index, &line, latest)
}

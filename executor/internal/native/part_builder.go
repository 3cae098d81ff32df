package native

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/barge/barge/executor/internal/native/provider"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/schema"
	"github.com/barge/barge/shared/spool"
)

// maxClockSkew is the assumed bound on the difference between a provider's clock and the local one.
const maxClockSkew = 24 * time.Hour

// formatRowID returns a row's custom_id at the provider. It is valid at every
// provider, and identifies the part that a result belongs to.
func formatRowID(partID string, row int) string { return partID + "-" + strconv.Itoa(row) }

func parseRowID(partID, id string) (row int, isOfPart bool) {
	number, hasPrefix := strings.CutPrefix(id, partID+"-")
	row, err := strconv.Atoi(number)
	return row, hasPrefix && err == nil
}

// partBuilder builds the part of one assignment, and its request file.
type partBuilder struct {
	assignment  assignment
	api         provider.API // for the part
	bareAPI     provider.API // without the batch's own headers, which the provider may reject
	storage     *storage
	schemas     *schema.Cache
	reservation partReservation

	content *spool.File // the request file
}

// buildPart returns a nil part if there is nothing to send now. The request is valid until close.
func (b *partBuilder) buildPart(ctx context.Context) (*native.Part, *provider.CreateRequest, error) {
	b.content = b.storage.newSpool(disk.Calls)
	listCursor, isAvailable := b.readListCursor(ctx)
	if !isAvailable {
		return nil, nil, nil
	}
	queue := b.assignment.queue
	client := b.assignment.client
	route := b.assignment.route
	part := &native.Part{
		ID:            ids.Part.New(),
		State:         native.Uploading,
		Model:         queue.model,
		Upstream:      client.settings.Name,
		UpstreamModel: route.UpstreamModel,
		RouteHash:     route.Hash(route.UpstreamModel),
		Account:       client.account,
		Price:         (*native.Price)(route.Price.Scale(route.Upstream.Native.PriceFactor)),
		ListCursor:    listCursor,
	}
	upstreamEndpoint, err := b.writeRows(ctx, part)
	if err != nil { // such as a full disk
		var wait *batch.NativeWait
		if err := b.storage.ignoreErrorIfEnded(ctx, queue.batch.id, err); err != nil {
			wait = newWait(batch.WaitStalled, batch.ScopeServer, "", "Its rows cannot be prepared: "+err.Error())
		}
		queue.batch.update(func() { queue.backoff.recordFailure(wait, 0, client.settings.Native.PollInterval) })
		return nil, nil, ctx.Err()
	}
	if part.CountRequests() == 0 {
		return nil, nil, nil
	}
	return part, &provider.CreateRequest{Marker: part.ID, Endpoint: upstreamEndpoint, Content: b.content.Reader()}, nil
}

func (b *partBuilder) close() {
	b.content.Close()
	b.reservation.close(b.assignment.record.ID)
}

// readListCursor returns the provider's newest batch, which bounds a later search
// for this part. The call also detects an outage or a bad key before an upload.
func (b *partBuilder) readListCursor(ctx context.Context) (newest native.ListCursor, isAvailable bool) {
	page, _, err := b.bareAPI.List(ctx, "")
	outcome, isFailure := provider.AsOutcome(err)
	if !isFailure {
		for _, listed := range page {
			if newest.ID == "" || listed.CreatedAt.After(newest.CreatedAt) {
				newest = native.ListCursor{ID: listed.ID, CreatedAt: listed.CreatedAt}
			}
		}
		return newest, true
	}
	client := b.assignment.client
	state := b.assignment.queue.batch
	kind := outcome.Kind
	isTransient := kind == upstream.ServerError || kind == upstream.Overloaded || kind == upstream.ConnectionLost
	state.update(func() {
		// The failure may affect only the list endpoint, so the first one allows a submission.
		isAvailable = isTransient && client.outage.wait == nil
		if !isAvailable {
			client.suspendSubmissions(outcome, state.workspace)
		}
	})
	return native.ListCursor{CreatedAt: time.Now().Add(-maxClockSkew)}, isAvailable
}

func (b *partBuilder) getLimits() provider.Limits {
	limits := b.api.Limits()
	settings := b.assignment.client.settings.Native
	limits.Rows = cmp.Or(settings.PartRows, limits.Rows)
	limits.Bytes = cmp.Or(settings.PartBytes, limits.Bytes)
	limits.Inputs = cmp.Or(limits.Inputs, math.MaxInt)
	return limits
}

// selectCandidates sets the part's purpose and HasControlRow, and returns the rows that it may take.
func (b *partBuilder) selectCandidates(part *native.Part, maxRowCount int) (candidates []int) {
	queue := b.assignment.queue
	queue.batch.term.mu.Lock()
	defer queue.batch.term.mu.Unlock()
	var rowCount int
	part.Purpose, rowCount = queue.planPart(maxRowCount)
	candidates = queue.peekRows(b.limitToCacheGroups(part, rowCount, time.Now()))
	part.HasControlRow = part.Purpose == native.Control || queue.batch.needsControlRow(candidates)
	if part.HasControlRow && len(candidates) == maxRowCount && maxRowCount > 1 {
		return candidates[:maxRowCount-1]
	}
	return candidates
}

// writeRows moves as many of the queue's first rows as fit to part and content, followed by any
// control row. It stores the result of each row that cannot be sent.
func (b *partBuilder) writeRows(ctx context.Context, part *native.Part) (upstreamEndpoint string, err error) {
	b.planCache(ctx, part)
	limits := b.getLimits()
	candidates := b.selectCandidates(part, limits.Rows)
	if !part.HasControlRow {
		return b.writeCandidates(ctx, part, candidates, limits)
	}
	control, outcome := b.prepareRow(newControlLine(b.assignment.record.Endpoint, part.Model), part, upstream.CacheHints{})
	if control.body == nil {
		return "", errors.New(outcome.Cause.Message)
	}
	controlID := formatRowID(part.ID, controlRowNumber)
	encoded := b.api.AppendRow(nil, part.Purpose == native.Control, controlID, control.endpoint, control.body)
	limits.Bytes -= int64(len(encoded))
	limits.Inputs -= control.inputCount
	if _, err := b.writeCandidates(ctx, part, candidates, limits); err != nil {
		return "", err
	}
	if part.Purpose != native.Control && part.Rows == nil {
		part.HasControlRow = false
		return "", nil
	}
	if _, err := b.content.Write(encoded); err != nil {
		state := b.assignment.queue.batch
		state.update(func() { state.requeueRows(part.Rows, part.Model, false) })
		return "", err
	}
	return control.endpoint, nil
}

func (b *partBuilder) writeCandidates(
	ctx context.Context,
	part *native.Part,
	candidates []int,
	limits provider.Limits,
) (upstreamEndpoint string, err error) {
	record := b.assignment.record
	queue := b.assignment.queue
	state := queue.batch
	reader := b.storage.blobs.OpenRows(ctx, record.Lines)
	results := b.storage.newResultSink(state)
	defer results.close()

	var partUsage capacity
	var nextRow preparedRow
	var consumedCount, inputCount int
	var encodedRow []byte
	for ; consumedCount < len(candidates); consumedCount++ {
		row := candidates[consumedCount]
		text, _, err := reader.Read(row)
		if err != nil {
			return "", err
		}
		line := parseLine(record, text)
		prepared, outcome := b.prepareRow(&line, part, b.readCacheHints(row, part))
		if prepared.body == nil {
			if err := results.addResult(ctx, part, &line, &outcome, state.readRetryState(row)); err != nil {
				return "", err
			}
			continue
		}
		inputCount += prepared.inputCount
		isFirst := part.Rows == nil
		encodedRow = b.api.AppendRow(encodedRow[:0], isFirst, formatRowID(part.ID, row), prepared.endpoint, prepared.body)
		fits := partUsage.add(prepared.usage).fitsIn(b.assignment.limit) &&
			b.content.Size()+int64(len(encodedRow)) <= limits.Bytes &&
			inputCount <= limits.Inputs
		if isFirst {
			fits = prepared.usage.fitsIn(b.assignment.firstRowLimit)
		}
		if !fits || !b.reservation.addRow(ctx, prepared.maxCost) {
			nextRow = prepared
			break
		}
		if _, err := b.content.Write(encodedRow); err != nil {
			return "", err
		}
		part.Rows = append(part.Rows, row)
		part.HasCacheHints = part.HasCacheHints || prepared.hasCacheHints
		partUsage = partUsage.add(prepared.usage)
		upstreamEndpoint = prepared.endpoint
	}
	if err := results.flush(ctx); err != nil {
		return "", err
	}
	part.RowCount = len(part.Rows)
	part.Tokens = partUsage.tokens
	part.Reserved = b.reservation.cost
	state.update(func() {
		queue.rows = queue.rows[consumedCount:]
		queue.firstRowUsage = nextRow.usage
		queue.firstRowCost = nextRow.maxCost
	})
	return upstreamEndpoint, nil
}

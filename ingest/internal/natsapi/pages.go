package natsapi

import (
	"bytes"
	"context"
	"math"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/natsutil"
)

const (
	// maxPageBytes applies even if the NATS server allows larger messages.
	maxPageBytes = 1<<20 - envelopeReserveBytes
	// maxScanBytes limits the results that are scanned for one page of a running batch's dead letters.
	maxScanBytes = 32 << 20
)

// lineKind selects the lines that a page lists.
type lineKind int

const (
	kindResults lineKind = iota
	kindDeadLetters
)

type pageRequest struct {
	ID     string `json:"id"`
	Cursor string `json:"cursor"`
	Limit  *int   `json:"limit"`
}

// page is a reply. Its lines are copied as bytes, not encoded again.
type page struct {
	Fragment   *fragment `json:"fragment,omitzero"`
	NextCursor *string   `json:"next_cursor"` // null once the batch has ended and nothing is left
	HasMore    bool      `json:"has_more"`    // the next page need not wait for rows to finish

	lines []byte // separated by commas
}

func (p *page) encode() ([]byte, error) {
	const prefix = `{"object":"list","data":[`
	fields, err := natsutil.Encode(p)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]byte(prefix), p.lines, []byte("],"), fields[1:]), nil
}

// pageBuilder fills one page.
type pageBuilder struct {
	page
	batch              *export.Batch
	largeLines         *lru.Cache[lineKey, []byte]
	kind               lineKind
	cursor             cursor
	maxBytes           int
	remainingLineCount int
}

func (s *server) newPageHandler(kind lineKind) handler {
	return func(ctx context.Context, req *request) ([]byte, error) {
		var params pageRequest
		if err := req.decode(&params); err != nil {
			return nil, err
		}
		p := &pageBuilder{
			largeLines: s.largeLines, kind: kind, maxBytes: min(s.getMaxContentBytes(), maxPageBytes),
			remainingLineCount: math.MaxInt,
		}
		if params.Limit != nil {
			p.remainingLineCount = *params.Limit
			if p.remainingLineCount < 1 {
				return nil, api.BadParam("limit", "limit must be at least 1; got %d.", p.remainingLineCount)
			}
		}
		var err error
		if p.cursor, err = parseCursor(params.Cursor); err != nil {
			return nil, err
		}
		if p.batch, err = s.results.Open(ctx, req.caller, params.ID); err != nil {
			return nil, err
		}
		if err := p.fill(ctx); err != nil {
			return nil, err
		}
		if p.HasMore || !p.batch.Record.Status.HasEnded() {
			p.NextCursor = new(p.cursor.String())
		}
		return p.encode()
	}
}

func (p *pageBuilder) fill(ctx context.Context) error {
	if line, isCached := p.largeLines.Get(p.getLineKey()); isCached {
		return p.setFragment(line)
	}
	isRunning := !p.batch.Record.Status.HasEnded()
	lines := p.batch.Results(ctx, p.cursor.row)
	endRow := math.MaxInt
	if p.kind == kindDeadLetters {
		lines = p.batch.DeadLetters(ctx, p.cursor.row)
		if isRunning {
			var err error
			if endRow, err = p.findFirstUnfinishedRow(ctx); err != nil {
				return err
			}
		}
	}
	for line, err := range lines {
		if err != nil {
			return err
		}
		if line.Row >= endRow || isRunning && p.kind == kindResults && line.Row != p.cursor.row {
			break // a row before this one is unfinished
		}
		if hasCapacity, err := p.addLine(line); !hasCapacity {
			return err
		}
	}
	if endRow != math.MaxInt && endRow > p.cursor.row {
		p.cursor = cursor{row: endRow}
	}
	return nil
}

// addLine adds line if it fits, and reports whether the page can take further lines.
func (p *pageBuilder) addLine(line export.Line) (bool, error) {
	if line.Row != p.cursor.row {
		p.cursor = cursor{row: line.Row}
	}
	if len(p.lines) == 0 && (len(line.JSON) > p.maxBytes || p.cursor.offset > 0) {
		content := bytes.Clone(line.JSON) // line.JSON is valid only until the next line
		p.largeLines.Add(p.getLineKey(), content)
		return false, p.setFragment(content)
	}
	if len(p.lines)+len(line.JSON) > p.maxBytes || p.remainingLineCount == 0 {
		p.HasMore = true
		return false, nil
	}
	if len(p.lines) > 0 {
		p.lines = append(p.lines, ',')
	}
	p.lines = append(p.lines, line.JSON...)
	p.cursor = cursor{row: line.Row + 1}
	p.remainingLineCount--
	return true, nil
}

// findFirstUnfinishedRow returns a row such that every row from the cursor up to it has a result. The dead letters
// alone do not show that, since a gap between them may be a success.
func (p *pageBuilder) findFirstUnfinishedRow(ctx context.Context) (int, error) {
	row := p.cursor.row
	scannedBytes := 0
	failedBytes := 0
	for line, err := range p.batch.Results(ctx, row) {
		if err != nil || line.Row != row {
			return row, err
		}
		p.HasMore = scannedBytes > maxScanBytes || failedBytes > p.maxBytes
		if p.HasMore {
			break
		}
		row++
		scannedBytes += len(line.JSON)
		if line.Failed {
			failedBytes += len(line.JSON)
		}
	}
	return row, nil
}

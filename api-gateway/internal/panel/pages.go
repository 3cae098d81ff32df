package panel

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rows"
)

const (
	maxPageRows   = 100
	maxRowReaders = 10
	// scanTimeout and searchTimeout limit how long one request scans rows, without and with a text to search for.
	scanTimeout   = 40 * time.Millisecond
	searchTimeout = 150 * time.Millisecond
	// maxComparedSamples is the number of each model's samples that a comparison has.
	maxComparedSamples = 3
	// maxRowGap is the distance between two rows beyond which a seek is quicker than reading on.
	maxRowGap = 1000
)

// page is finished rows in input order. It may have fewer rows than the limit and still have a Next.
type page struct {
	Data []rowView `json:"data"`
	Next *int      `json:"next"` // the `from`, or the `before`, that continues the request
}

// listRows responds with the first `limit` matching rows from the row `from` on, or the last ones below `before`. With
// `samples`, the number of samples of each model, it compares models: `limit` then counts input rows, and each one
// with a match has its rows of every model.
func (h dataHandlers) listRows(c *httpapi.RequestContext) error {
	source, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	filter, filterErr := parseRowFilter(c, source)
	from, fromErr := parseCount(c, "from", maxRowNumber)
	before, beforeErr := parseCount(c, "before", maxRowNumber)
	limit, limitErr := parseCount(c, "limit", maxPageRows)
	sampleCount, samplesErr := parseCount(c, "samples", source.Record.Total)
	if err := cmp.Or(filterErr, fromErr, beforeErr, limitErr, samplesErr); err != nil {
		return err
	}
	timeout := scanTimeout
	if filter.text != nil {
		timeout = searchTimeout
	}
	scan := rowScan{
		read:    func(firstRow int) export.Lines { return filter.readCandidates(c.Context, firstRow) },
		matches: filter.matches, groupSize: 1, limit: cmp.Or(limit, maxPageRows),
		hasTimedOut: startTimeout(timeout),
	}
	loader := rowLoader{source: source, read: scan.read, text: filter.text}
	if sampleCount > 0 {
		if !canCompareModels(source.Record) {
			return api.BadParam("samples", "The models of %s cannot be compared.", source.Record.ID)
		}
		scan.groupSize = sampleCount * len(source.Record.Models)
		loader.read = func(firstRow int) export.Lines { return source.Results(c.Context, firstRow) }
	}
	var found scanResult
	if before > 0 {
		before, err = scan.skipUnfinished(scan.getGroupStart(min(before, source.Record.Total+1)), source.Record.DoneCount())
		if err == nil {
			found, err = scan.scanBackward(before)
		}
	} else {
		found, err = scan.scanForward(max(from, 1))
	}
	if err != nil {
		return err
	}
	views, err := loader.loadRows(c.Context, listShownRows(found.groupStarts, scan.groupSize, max(sampleCount, 1)))
	return c.Respond(page{Data: views, Next: found.cursor}, err)
}

const maxRowNumber = 1<<31 - 1

// parseCount returns the query's parameter name, which must be from 1 to maxValue, or 0 if it is absent.
func parseCount(c *httpapi.RequestContext, name string, maxValue int) (int, error) {
	value, err := c.QueryInt(name)
	if value == nil {
		return 0, err
	}
	if *value < 1 || *value > maxValue {
		return 0, api.BadParam(name, "%s must be from 1 to %d; got %d.", name, maxValue, *value)
	}
	return *value, nil
}

func listShownRows(groupStarts []int, groupSize, sampleCount int) (numbers []int) {
	for _, groupStart := range groupStarts {
		for modelStart := groupStart; modelStart < groupStart+groupSize; modelStart += sampleCount {
			for sampleIndex := range min(sampleCount, maxComparedSamples) {
				numbers = append(numbers, modelStart+sampleIndex)
			}
		}
	}
	return numbers
}

// rowLoader reads the results and requests of a page.
type rowLoader struct {
	source *export.Batch
	read   func(firstRow int) export.Lines
	text   *textQuery
}

// loadRows returns the finished rows among numbers, which must be ascending. It reads distant rows concurrently, since
// each seek is a NATS round trip.
func (l rowLoader) loadRows(ctx context.Context, numbers []int) ([]rowView, error) {
	var runs [][]int
	for index, number := range numbers {
		if index == 0 || number-numbers[index-1] > maxRowGap {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], number)
	}
	viewsByRun := make([][]rowView, len(runs))
	var readers errgroup.Group
	readers.SetLimit(maxRowReaders)
	for index, run := range runs {
		readers.Go(func() (err error) {
			defer panics.Recover(&err)
			viewsByRun[index], err = l.loadRun(ctx, run)
			return err
		})
	}
	err := readers.Wait()
	return slices.Concat(viewsByRun...), err
}

func (l rowLoader) loadRun(ctx context.Context, numbers []int) (views []rowView, err error) {
	inputs := l.source.Inputs(ctx)
	format := textFormat{maxBytes: maxExcerptBytes, query: l.text}
	if l.text == nil { // a match may be in the prefix
		format.omittedPrefix = findOmittedPrefix(gjson.Get(l.source.Record.Options, "template").Str)
	}
	for line, err := range l.read(numbers[0]) {
		if err != nil {
			return nil, err
		}
		if _, isShown := slices.BinarySearch(numbers, line.Row); isShown {
			input, _, err := inputs.Read(line.Row)
			if err != nil {
				return nil, err
			}
			views = append(views, buildRowView(l.source.Record.Endpoint, input, line, format))
		}
		if line.Row >= numbers[len(numbers)-1] {
			break
		}
	}
	return views, nil
}

// getRow responds with one finished row, including the JSON of its request and result.
func (h dataHandlers) getRow(c *httpapi.RequestContext) error {
	source, err := h.results.Open(c.Context, c.Caller, c.ID())
	if err != nil {
		return err
	}
	number, _ := strconv.Atoi(c.HTTP.Params("row")) // no row has the number 0
	for line, err := range source.Results(c.Context, number) {
		if err != nil {
			return err
		}
		if line.Row != number {
			break
		}
		input, _, err := source.Inputs(c.Context).Read(number)
		if err != nil {
			return err
		}
		view := buildRowView(source.Record.Endpoint, input, line, textFormat{maxBytes: maxDetailBytes})
		view.Request.JSON = formatJSON(rows.AppendPlain(nil, input, source.Record.Endpoint))
		view.JSON = formatJSON(line.JSON)
		return c.Respond(view, nil)
	}
	return api.NotFound("finished row", c.HTTP.Params("row"))
}

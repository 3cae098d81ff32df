package localrun

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/spool"
)

// gapPolicy selects the handling of a pending row that has no result.
type gapPolicy bool

const (
	requireAllRows     gapPolicy = false
	omitUnfinishedRows gapPolicy = true
)

// writeResults writes every row's result in input order. newResults has those of the
// pending rows, numbered among themselves.
func (p *plan) writeResults(w io.Writer, format *export.Format, newResults export.Lines, gaps gapPolicy) error {
	out, err := format.NewWriter(w, p.describeInput())
	if err != nil {
		return err
	}
	defer out.Close()
	if err := p.mergeResults(newResults, gaps, out.Write); err != nil {
		return err
	}
	return out.Finish()
}

func (p *plan) describeInput() export.Input {
	return export.Input{
		Endpoint: p.Endpoint, Columns: p.Columns, ColumnTypes: p.ColumnTypes, Delimited: p.Delimited,
		ColumnPrefix: p.columnPrefix, ForEachLine: p.lines.ForEachLine, Scratch: spool.Options{Directory: p.scratchDir},
	}
}

func (p *plan) mergeResults(
	newResults export.Lines,
	gaps gapPolicy,
	visit func(batchLine, resultLine []byte) error,
) error {
	nextNewResult, stop := iter.Pull2(newResults)
	defer stop()
	reused := bufio.NewReader(p.reused.Reader())
	row := 0
	pending := 0
	var next export.Line
	return p.lines.ForEachLine(func(line []byte) error {
		row++
		if p.isReused.Test(uint(row)) {
			previous, err := reused.ReadBytes('\n')
			if err != nil {
				return err
			}
			return visit(line, bytes.TrimSuffix(previous, []byte("\n")))
		}
		if !p.isPending(row) {
			return nil
		}
		pending++
		if next.Row < pending {
			var err error
			next, err, _ = nextNewResult()
			if err != nil {
				return err
			}
		}
		if next.Row != pending && gaps == omitUnfinishedRows {
			return nil
		} else if next.Row != pending {
			return fmt.Errorf("row %d has no result", row)
		}
		if row != pending {
			next.JSON = result.WithRow(next.JSON, row)
		}
		return visit(line, next.JSON)
	})
}

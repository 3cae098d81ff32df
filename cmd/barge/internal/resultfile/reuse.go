package resultfile

import "github.com/barge/barge/shared/reuse"

// AddTo adds e to index if its row succeeded.
func (e *Entry) AddTo(index *reuse.Index) error {
	switch {
	case !e.Succeeded:
		return nil
	case e.Record != nil:
		return index.AddRecord(e.Record)
	}
	return index.AddLine([]byte(e.Line.Raw))
}

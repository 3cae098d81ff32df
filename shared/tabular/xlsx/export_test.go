package xlsx

import "github.com/barge/barge/shared/tabular"

// SetRowNumber saves a test from writing a million rows.
func SetRowNumber(w tabular.Writer, rowNumber int) {
	if sheetWriter, isWriter := w.(*writer); isWriter {
		sheetWriter.rowNumber = rowNumber
	}
}

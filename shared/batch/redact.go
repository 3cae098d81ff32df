package batch

import "slices"

// RedactMessages empties the messages of an error summary, which may quote rows,
// and reports whether there were any. Codes and counts stay.
func RedactMessages(summary []ErrorCount) (isChanged bool) {
	isChanged = hasMessages(summary)
	for i := range summary {
		summary[i].Message = ""
	}
	return isChanged
}

// HasRedactedErrors reports whether the batch has ended with row errors whose
// messages it no longer holds, because it or its error file was deleted.
func (r *Record) HasRedactedErrors() bool {
	return r.Status.HasEnded() && r.DeadLetters+r.NotRun > 0 && !hasMessages(r.Errors)
}

func hasMessages(summary []ErrorCount) bool {
	return slices.ContainsFunc(summary, func(entry ErrorCount) bool { return entry.Message != "" })
}

// Package export reads a batch's results and encodes them for download.
//
// Source opens a Batch, which yields Lines in input order: from the notifier while the batch runs, and from its
// output and error files once it has ended. Batch.Write encodes Lines in one of Formats. Format.NewWriter
// needs no Batch. columns.go defines the result columns of every table format.
package export

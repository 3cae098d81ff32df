package report

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/barge/barge/shared/api"
)

// printLimits prints a line for each limit that the workspace has.
func printLimits(w io.Writer, usage *api.UsageReport) {
	if usage.MaxStorageBytes != nil {
		fmt.Fprintf(w, "Storage: %s of %s.\n",
			humanize.IBytes(uint64(usage.StorageBytes)), humanize.IBytes(uint64(*usage.MaxStorageBytes)))
	}
	if usage.MaxActiveBatches != nil {
		fmt.Fprintf(w, "Active batches: %s of %s.\n",
			FormatNumber(usage.ActiveBatches), FormatNumber(*usage.MaxActiveBatches))
	}
}

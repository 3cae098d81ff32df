package retention_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/ids"
)

func TestSweepRetainsDataWhoseRecordMayBeLost(t *testing.T) {
	for name, verifiedSince := range map[string]time.Time{
		"external server": {},
		"after a repair":  time.Now().Add(time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 0)
			f.env.Bus.VerifiedSince = verifiedSince
			lostID := ids.Batch.New()
			endedID := f.storeBatch("ended", f.storeFile("input", "", 0), true)
			f.storeBlob("content of a lost file", "")
			f.storeFile("output of a lost batch", lostID, 0)
			f.storeBlob("large result of a lost batch", "-"+lostID)
			f.storeFile("superseded output", endedID, 0)
			f.storeBlob("large result of an ended batch", "-"+endedID)

			f.expectDeletedAfter(1000*day, "superseded output", "large result of an ended batch")
		})
	}
}

func TestSweepReportsFilesWithMissingContent(t *testing.T) {
	f := newFixture(t, 0)
	var output strings.Builder
	f.env.Log = slog.New(slog.NewTextHandler(&output, nil))
	intact := f.storeFile("intact", "", 0)
	damaged := f.storeFile("damaged", "", 0)
	must(t, f.env.Store.Blobs.Delete(t.Context(), damaged.Content))

	f.expectDeletedAfter(time.Minute, "damaged")
	logged := output.String()
	if !strings.Contains(logged, "level=ERROR") || !strings.Contains(logged, damaged.ID) ||
		strings.Contains(logged, intact.ID) {
		t.Errorf("logged %q, expected an error that names only %s", logged, damaged.ID)
	}
}

package aggregate

import (
	"cmp"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
)

// sizeEstimator estimates the disk space of a batch's files. It takes each line to compress as its group did, which
// errs high, since a file's segments are larger than groups.
type sizeEstimator struct {
	lineBytes        int64
	largeStoredBytes int64   // of the lines that are in blobs
	indexedBytes     int64   // uncompressed, of the groups that have ended
	compressedBytes  float64 // the estimate for indexedBytes
	groupBytes       int64   // indexed since the last endGroup
}

func (e *sizeEstimator) addResult(r *result.Result, encodedBytes int) {
	e.lineBytes += int64(len(r.Line)) + r.Large.Bytes + 1
	e.largeStoredBytes += cmp.Or(r.Large.StoredBytes, r.Large.Bytes)
	e.groupBytes += int64(encodedBytes)
}

// endGroup takes the sizes of the group whose results were added last, and returns the estimate for all groups.
func (e *sizeEstimator) endGroup(compressedBytes, uncompressedBytes int) batch.ResultStorage {
	e.compressedBytes += float64(e.groupBytes) * float64(compressedBytes) / float64(max(uncompressedBytes, 1))
	e.indexedBytes += e.groupBytes
	e.groupBytes = 0
	drainedShare := float64(resultindex.EstimateDrainedBytes(e.indexedBytes)) / float64(max(e.indexedBytes, 1))
	return batch.ResultStorage{
		LineBytes:   e.lineBytes,
		OutputBytes: int64(e.compressedBytes) + e.largeStoredBytes,
		IndexBytes:  int64(e.compressedBytes * drainedShare),
	}
}

package disk

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// minStoreReserveBytes covers the writes between two readings of an external JetStream's usage.
const minStoreReserveBytes = 32 << 20

var errStoreRejectedWrite = fmt.Errorf("%w: JetStream has reached its storage limit "+
	"(max_file_store, or the account's max_file)", ErrFull)

// volume is the space of a filesystem or of an external JetStream.
type volume struct {
	freeBytes, pendingBytes, reserveBytes int64
	reserveName                           string // the setting from which reserveBytes follows
}

// getRequiredBytes returns the free space that use requires. The pending bytes, and a reserve above
// maxReserveBytes, apply only to Input and Calls.
func (v volume) getRequiredBytes(use Use) int64 {
	if use <= Calls {
		return v.reserveBytes/int64(use) + v.pendingBytes
	}
	return min(v.reserveBytes, maxReserveBytes) / int64(use)
}

func (v volume) check(use Use, byteCount int64) error {
	if v.freeBytes-byteCount >= v.getRequiredBytes(use) {
		return nil
	}
	return fmt.Errorf("%w: %s free, running batches need %s for their files, and Barge keeps %s in reserve (%s)",
		ErrFull, formatBytes(v.freeBytes), formatBytes(v.pendingBytes), formatBytes(v.reserveBytes), v.reserveName)
}

func formatBytes(byteCount int64) string { return humanize.IBytes(uint64(max(byteCount, 0))) }

// StoreUsage is the storage of an external JetStream, for one replica.
type StoreUsage struct {
	UsedBytes  int64
	LimitBytes int64 // 0 if there is none, or if the server does not reveal it
	// IsFull means that JetStream has reached its limit, whatever the other fields say.
	IsFull bool
}

func (u StoreUsage) check(use Use, byteCount, pendingBytes int64) error {
	switch {
	case u.IsFull:
		return errStoreRejectedWrite
	case u.LimitBytes == 0:
		return nil
	}
	reserveBytes := max(u.LimitBytes/10, min(minStoreReserveBytes, u.LimitBytes/4))
	store := volume{
		freeBytes: u.LimitBytes - u.UsedBytes, pendingBytes: pendingBytes, reserveBytes: min(reserveBytes, maxReserveBytes),
		reserveName: "of JetStream's storage limit: max_file_store, or the account's max_file",
	}
	return store.check(use, byteCount)
}

package rowplan

import (
	"cmp"
	"slices"

	"github.com/barge/barge/shared/promptcache"
)

// minGain is the fraction of all text that a new order must make cacheable. Below
// it, the input order is used.
const minGain = 0.02

// Order is the sequence in which to send a batch's rows.
type Order struct {
	// Rows has the row numbers, or is nil if the input order is about as good.
	Rows []int32
	// PrefixKeys has the key of each position's group, or 0 for a row that may run on any replica. It is nil if no row
	// has a key.
	PrefixKeys []uint32
	// CacheGroups has the group of each row, by its number less 1, in a provider's prompt cache. It is nil without any.
	CacheGroups []*promptcache.Group
}

// ComputeOrder orders the rows for a model server, which can reuse a prefix at once, but only on the same replica.
func (k *Keys) ComputeOrder() Order {
	rows, gain := k.sortRows()
	prefixKeys := make([]uint32, len(rows))
	if !k.isSignificant(int64(k.assignPrefixKeys(rows, prefixKeys, 0) * k.blockBytes)) {
		prefixKeys = nil
	}
	if slices.IsSorted(rows) || prefixKeys == nil && !k.isSignificant(gain) {
		rows = nil
	}
	return Order{Rows: rows, PrefixKeys: prefixKeys}
}

func (k *Keys) isSignificant(bytes int64) bool {
	return bytes > 0 && float64(bytes) >= minGain*float64(k.totalBytes)
}

// sortRows returns the row numbers in groups, and how many more bytes are reused than in input order.
func (k *Keys) sortRows() (rows []int32, gain int64) {
	rows = make([]int32, len(k.endOffsets))
	for i := range rows {
		rows[i] = int32(i + 1)
	}
	inputOrderBytes := k.countReusedBytes(rows)
	slices.SortFunc(rows, func(a, b int32) int {
		return cmp.Or(slices.Compare(k.getKey(a), k.getKey(b)), cmp.Compare(a, b))
	})
	k.groupRows(rows, k.countBlocks(minSharedBytes))
	return rows, k.countReusedBytes(rows) - inputOrderBytes
}

// countReusedBytes sums the bytes that each row shares with its predecessor in order.
func (k *Keys) countReusedBytes(order []int32) (bytes int64) {
	for i := 1; i < len(order); i++ {
		bytes += int64(k.countSharedBlocks(order[i-1], order[i]) * k.blockBytes)
	}
	return bytes
}

// groupRows reorders rows, which are sorted by key. Rows that share at least
// minBlocks blocks stay together, and groups are ordered by their first row in the input.
func (k *Keys) groupRows(rows []int32, minBlocks int) {
	type group struct{ firstRow, start, end int32 }
	var groups []group
	for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
		for end < len(rows) && k.countSharedBlocks(rows[end-1], rows[end]) >= minBlocks {
			end++
		}
		if end-start > 1 {
			k.groupRows(rows[start:end], k.countSharedBlocks(rows[start], rows[end-1])+k.countBlocks(minSubgroupBytes))
		}
		groups = append(groups, group{firstRow: rows[start], start: int32(start), end: int32(end)})
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(a.firstRow, b.firstRow) })
	sorted := slices.Clone(rows)
	rows = rows[:0]
	for _, g := range groups {
		rows = append(rows, sorted[g.start:g.end]...)
	}
}

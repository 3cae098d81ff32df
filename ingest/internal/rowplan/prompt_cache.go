package rowplan

import (
	"slices"

	"github.com/barge/barge/shared/promptcache"
)

const (
	// minCacheGroupRows is the smallest group for which a write and the reads cost less than uncached input.
	minCacheGroupRows = 2
	// sectionRows is how many rows of a group above maxGroupRows go to one executor together.
	sectionRows = 8
)

// newCacheOrder returns the order for a provider's prompt cache. grouping may be nil.
func newCacheOrder(grouping *promptcache.Grouping) Order {
	if grouping == nil {
		return Order{}
	}
	order := Order{PrefixKeys: make([]uint32, len(grouping.Order)), CacheGroups: grouping.Groups}
	for position, rowIndex := range grouping.Order {
		order.Rows = append(order.Rows, rowIndex+1)
		if group := grouping.Groups[rowIndex]; group != nil {
			key := uint32(group.Prefix)
			if group.RowCount > maxGroupRows {
				key += uint32(position / sectionRows)
			}
			order.PrefixKeys[position] = max(key, 1)
		}
	}
	if slices.IsSorted(order.Rows) {
		order.Rows = nil
	}
	return order
}

// ListCachePrefixes returns the prefixes that row shares with other rows, for a provider's cache. p may be nil.
func (p *Plan) ListCachePrefixes(row int) []promptcache.Prefix {
	if p == nil || p.order.CacheGroups == nil {
		return nil
	}
	return p.order.CacheGroups[row-1].ListPrefixes()
}

package packing

import (
	"math/bits"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

// share is one row's part of what its call used: the interval from start to end, of totalWeight.
type share struct {
	start, end, totalWeight int64
	index, rowCount         int64
}

func listShares(requests []*Request) []share {
	var totalWeight, start int64
	for _, r := range requests {
		totalWeight += r.weight
	}
	shares := make([]share, len(requests))
	for i, r := range requests {
		end := start + r.weight
		shares[i] = share{start: start, end: end, totalWeight: totalWeight, index: int64(i), rowCount: int64(len(requests))}
		start = end
	}
	return shares
}

// takeCount returns the row's part of count, which must not be negative. Each row gets 1 while that lasts, and the
// rest goes by weight. Rounding the ends of the interval, rather than its length, makes the parts add up to count.
func (s share) takeCount(count int64) int64 {
	if count < s.rowCount {
		return min(max(count-s.index, 0), 1)
	}
	scale := func(weight int64) int64 {
		high, low := bits.Mul64(uint64(count-s.rowCount), uint64(weight))
		quotient, _ := bits.Div64(high, low, uint64(s.totalWeight))
		return int64(quotient)
	}
	return 1 + scale(s.end) - scale(s.start)
}

// takeUsage divides the disjoint parts of usage, so that no row has more cached tokens than input tokens.
func (s share) takeUsage(usage batch.Usage) batch.Usage {
	var part batch.Usage
	part.CacheWrite1h = s.takeCount(usage.CacheWrite1h)
	part.CacheWrite = part.CacheWrite1h + s.takeCount(max(usage.CacheWrite-usage.CacheWrite1h, 0))
	part.Cached = s.takeCount(usage.Cached)
	part.Input = part.Cached + part.CacheWrite + s.takeCount(max(usage.Input-usage.Cached-usage.CacheWrite, 0))
	part.Reasoning = s.takeCount(usage.Reasoning)
	part.Output = part.Reasoning + s.takeCount(max(usage.Output-usage.Reasoning, 0))
	return part
}

// appendValue appends a response's usage object, or a value in it, with the row's part of each number.
func (s share) appendValue(b []byte, value gjson.Result) []byte {
	if value.IsObject() {
		return appendObject(b, listMembers(value), func(b []byte, m member) []byte { return s.appendValue(b, m.value) })
	}
	const maxAmount = 1 << 53
	if value.Type != gjson.Number || value.Num <= 0 || value.Num > maxAmount {
		return append(b, value.Raw...)
	}
	if count := value.Int(); float64(count) == value.Num {
		return strconv.AppendInt(b, s.takeCount(count), 10)
	}
	return strconv.AppendFloat(b, value.Num*float64(s.end-s.start)/float64(s.totalWeight), 'g', -1, 64) // a cost
}

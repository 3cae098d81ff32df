package promptcache

import (
	"cmp"
	"slices"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

const (
	// maxBoundaries bounds a boundaryIndex: its boundaries are further apart in a larger input.
	maxBoundaries = 2 << 20
	// minSubgroupBytes is how much longer than its enclosing prefix a nested one must be.
	minSubgroupBytes = 512
)

// minShareByDepth is the share of a prompt's remainder that a nested prefix must add. It reserves the last markers of
// a request for long prefixes.
var minShareByDepth = [translate.MaxCacheMarkers]float64{0, 0, 0.2, 0.4}

// boundaryIndex holds the boundaries of a batch's rows, as they are sent to one upstream.
type boundaryIndex struct {
	target      translate.Target
	minDistance int // between two boundaries, in bytes

	prefixes    []Prefix
	prefixBytes []int32 // of each of prefixes
	endOffsets  []int32 // in prefixes, by row index
}

// newIndex returns an empty boundaryIndex for an input of inputBytes bytes.
func newIndex(upstream *config.Upstream, inputBytes int64) *boundaryIndex {
	target := translate.Target{Dialect: protocol.OpenAI, Server: upstream.Server, Sampling: upstream.Sampling}
	if upstream.Type == config.TypeAnthropic {
		target.Dialect = protocol.Anthropic
		target.CacheMarker = translate.MarkerCacheControl
	}
	return &boundaryIndex{target: target, minDistance: int(inputBytes / maxBoundaries)}
}

// skipToRow adds rows without boundaries until the next row has rowIndex.
func (x *boundaryIndex) skipToRow(rowIndex int) {
	for len(x.endOffsets) < rowIndex {
		x.endOffsets = append(x.endOffsets, int32(len(x.prefixes)))
	}
}

// addRow adds the next row. One that cannot be translated joins no group.
func (x *boundaryIndex) addRow(endpointPath string, body []byte) {
	if endpointPath, body, err := translate.Request(endpointPath, body, x.target); err == nil {
		x.addBoundaries(endpointPath, body)
	}
	x.skipToRow(len(x.endOffsets) + 1)
}

func (x *boundaryIndex) addBoundaries(endpointPath string, body []byte) {
	previousBytes := 0
	for b := range scanBoundaries(endpointPath, body) {
		minDistance := x.minDistance
		if b.isBlockEnd() { // where most shared prefixes end
			minDistance /= 4
		}
		if b.prefixBytes-previousBytes >= minDistance {
			x.prefixes = append(x.prefixes, b.prefix)
			x.prefixBytes = append(x.prefixBytes, int32(b.prefixBytes))
			previousBytes = b.prefixBytes
		}
	}
}

// getRange returns the positions in x.prefixes of the boundaries of the row at index.
func (x *boundaryIndex) getRange(index int32) (start, end int32) {
	if index > 0 {
		start = x.endOffsets[index-1]
	}
	return start, x.endOffsets[index]
}

func (x *boundaryIndex) getPrefixes(index int32) []Prefix {
	start, end := x.getRange(index)
	return x.prefixes[start:end]
}

// Group is rows that share a prefix.
type Group struct {
	Prefix   Prefix
	Parent   *Group // whose shorter prefix it extends, or nil
	Depth    int    // the number of its ancestors
	RowCount int

	prefixBytes int32
	firstIndex  int32 // of its rows
}

// ListPrefixes returns the prefixes of g and its ancestors, the shortest first. g may be nil.
func (g *Group) ListPrefixes() []Prefix {
	if g == nil {
		return nil
	}
	return append(g.Parent.ListPrefixes(), g.Prefix)
}

// Grouping is the groups of an Input.
type Grouping struct {
	// Order has the row indexes. Each group is contiguous, at the position of its first row.
	Order []int32
	// Groups has the innermost group of each row index, or nil.
	Groups []*Group
}

func (x *boundaryIndex) groupRows(minRowCount int) *Grouping {
	g := grouper{boundaryIndex: x, minRowCount: minRowCount}
	order := make([]int32, len(x.endOffsets))
	for index := range order {
		order[index] = int32(index)
	}
	sorted := slices.DeleteFunc(slices.Clone(order), func(index int32) bool { return len(x.getPrefixes(index)) == 0 })
	slices.SortFunc(sorted, func(a, b int32) int { return slices.Compare(x.getPrefixes(a), x.getPrefixes(b)) })
	g.splitRows(sorted, 0, nil)
	if g.groups == nil {
		return nil
	}
	slices.SortFunc(order, func(a, b int32) int {
		keyA := getSortKey(g.groups[a], a)
		keyB := getSortKey(g.groups[b], b)
		return cmp.Or(slices.Compare(keyA[:], keyB[:]), cmp.Compare(a, b))
	})
	return &Grouping{Order: order, Groups: g.groups}
}

// getSortKey returns the first row index of each group around the row at index, from the outermost.
func getSortKey(group *Group, index int32) (key [translate.MaxCacheMarkers]int32) {
	for depth := range key {
		key[depth] = index
	}
	for ; group != nil; group = group.Parent {
		key[group.Depth] = group.firstIndex
	}
	return key
}

// grouper walks the trie of a boundaryIndex's prefixes.
type grouper struct {
	*boundaryIndex
	minRowCount int
	groups      []*Group // by row index; nil until there is one
}

// splitRows visits each run of sorted rows that have the same boundary at position.
func (g *grouper) splitRows(sorted []int32, position int, parent *Group) {
	for len(sorted) > 0 {
		count := 1
		for count < len(sorted) && g.isShared(sorted[0], sorted[count], position) {
			count++
		}
		if count >= g.minRowCount {
			g.visitRun(sorted[:count], position, parent)
		}
		sorted = sorted[count:]
	}
}

func (g *grouper) isShared(a, b int32, position int) bool {
	prefixesA := g.getPrefixes(a)
	prefixesB := g.getPrefixes(b)
	return position < min(len(prefixesA), len(prefixesB)) && prefixesA[position] == prefixesB[position]
}

// visitRun makes a group of run, whose rows share the boundary at position, if its prefix is worth a marker.
func (g *grouper) visitRun(run []int32, position int, parent *Group) {
	for g.isShared(run[0], run[len(run)-1], position+1) {
		position++
	}
	start, end := g.getRange(run[len(run)/2])
	group := &Group{
		Prefix:      g.prefixes[int(start)+position],
		Parent:      parent,
		RowCount:    len(run),
		prefixBytes: g.prefixBytes[int(start)+position],
		firstIndex:  slices.Min(run),
	}
	if parent != nil {
		group.Depth = parent.Depth + 1
		addedBytes := float64(group.prefixBytes - parent.prefixBytes)
		remainingBytes := float64(g.prefixBytes[end-1] - parent.prefixBytes)
		if addedBytes < max(minSubgroupBytes, minShareByDepth[group.Depth]*remainingBytes) {
			g.splitRows(run, position+1, parent)
			return
		}
	}
	if g.groups == nil {
		g.groups = make([]*Group, len(g.endOffsets))
	}
	for _, index := range run {
		g.groups[index] = group
	}
	if group.Depth+1 < translate.MaxCacheMarkers {
		g.splitRows(run, position+1, group)
	}
}

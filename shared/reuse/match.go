package reuse

import (
	"slices"
	"sort"

	"github.com/bits-and-blooms/bitset"
	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/schema"
)

// minEntriesForCursor is the number of results of one request from which a cursor is worth its memory.
const minEntriesForCursor = 64

// matcher assigns the results of an Index to the rows of one batch.
type matcher struct {
	*Index
	schemas schema.Cache

	// By index into entries.
	isReserved bitset.BitSet // for the row that has its id
	isConsumed bitset.BitSet // taken, or found unusable

	// By entry.request, where a search would otherwise repeat itself.
	takeCursors  map[uint64]int         // the first entry that takeResult has not passed
	shareCursors map[uint64]int         // the first entry that shareResult has not found unusable
	callUsages   map[uint64]batch.Usage // what findCallUsage has found

	// takenResponses has a hash of each response that was taken and that another entry may hold too.
	takenResponses map[uint64]struct{}
}

// match is a request with the range of the entries that have its hashes.
type match struct {
	*Request
	requestHash string
	key         entry
	start, end  int
}

// Match calls visit with each request of b, in order, and with its finished result or nil. That is the result with
// the row's id, or else any other that no row has. Only requests that may share a result get one that a row has, and
// then without its usage and cost. visit sets the result's Batch.
func (x *Index) Match(b Batch, visit func(*Request, *result.Line) error) error {
	if x.Len() == 0 {
		return b.ForEachRequest(func(request *Request) error { return visit(request, nil) })
	}
	m := &matcher{
		Index: x, takeCursors: map[uint64]int{}, shareCursors: map[uint64]int{}, takenResponses: map[uint64]struct{}{},
		callUsages: map[uint64]batch.Usage{},
	}
	if err := b.ForEachRequest(m.reserveResult); err != nil {
		return err
	}
	return b.ForEachRequest(func(request *Request) error {
		found := m.findEntries(request)
		line, err := m.takeResult(found)
		if line != nil && request.Route.Price != nil {
			request.reusedUsage, err = m.findCallUsage(found, line)
		}
		if err != nil {
			return err
		}
		return visit(request, line)
	})
}

func (m *matcher) findEntries(request *Request) *match {
	requestHash := rows.RequestHash(request.url, request.Line.Body)
	key := m.newKey(requestHash, request.routeHash, gjson.ParseBytes(request.Line.CustomID).Str)
	start := sort.Search(len(m.entries), func(i int) bool { return m.entries[i].request >= key.request })
	following := m.entries[start:]
	if len(following) > 1 && following[1].request != key.request { // the usual case needs no second search
		following = following[:1]
	}
	count := sort.Search(len(following), func(i int) bool { return following[i].request > key.request })
	return &match{Request: request, requestHash: requestHash, key: key, start: start, end: start + count}
}

// findOwnEntry returns the first entry with the id of the request's row.
func (m *matcher) findOwnEntry(request *match) (index int, found bool) {
	index, found = slices.BinarySearchFunc(m.entries[request.start:request.end], request.key, compareKeys)
	return request.start + index, found
}

// reserveResult keeps the result with the request's own id from an earlier row with the same body.
func (m *matcher) reserveResult(request *Request) error {
	if index, found := m.findOwnEntry(m.findEntries(request)); found {
		m.isReserved.Set(uint(index))
	}
	return nil
}

func (m *matcher) takeResult(request *match) (*result.Line, error) {
	if ownIndex, found := m.findOwnEntry(request); found {
		line, err := m.consumeEntry(ownIndex, request)
		if line != nil || err != nil {
			return line, err
		}
	}
	for index := max(request.start, m.takeCursors[request.key.request]); index < request.end; index++ {
		if request.end-request.start >= minEntriesForCursor {
			m.takeCursors[request.key.request] = index + 1
		}
		if m.isReserved.Test(uint(index)) {
			continue
		}
		line, err := m.consumeEntry(index, request)
		if line != nil || err != nil {
			return line, err
		}
	}
	if request.start == request.end || !request.canShareEarlierResult() {
		return nil, nil
	}
	return m.shareResult(request)
}

// canShareEarlierResult is false for a sample, since an earlier result does not say which sample it was.
func (r *Request) canShareEarlierResult() bool { return r.Line.Sample == 0 && r.canShareResult() }

// consumeEntry returns the result that starts at index, unless it is unusable or a row has taken it or its response.
func (m *matcher) consumeEntry(index int, request *match) (*result.Line, error) {
	if m.isConsumed.Test(uint(index)) {
		return nil, nil
	}
	m.isConsumed.Set(uint(index))
	line, err := m.restoreResult(index, request)
	if line == nil || !m.hasCopies || request.end-request.start == 1 || request.canShareEarlierResult() {
		return line, err
	}
	response := xxh3.HashSeed(line.Response.Body, xxh3.HashStringSeed(line.Response.RequestID, request.key.request))
	if _, isTaken := m.takenResponses[response]; isTaken {
		return nil, nil
	}
	m.takenResponses[response] = struct{}{}
	return line, nil
}

// shareResult returns the first usable result of request, even if a row has it.
func (m *matcher) shareResult(request *match) (*result.Line, error) {
	for index := max(request.start, m.shareCursors[request.key.request]); index < request.end; index++ {
		line, err := m.restoreResult(index, request)
		if line != nil {
			line.Generation = line.Generation.WithoutCall()
		}
		if line != nil || err != nil {
			return line, err
		}
		m.shareCursors[request.key.request] = index + 1
	}
	return nil, nil
}

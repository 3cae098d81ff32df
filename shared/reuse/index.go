package reuse

import (
	"cmp"
	"encoding/json/v2"
	"slices"

	"github.com/bits-and-blooms/bitset"
	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/spool"
)

// Index holds the successful results of earlier outputs. They are copied to disk, so an output may be replaced
// meanwhile; each line takes 24 bytes of memory. Add every result, and then call Match once.
type Index struct {
	results  *spool.File
	entries  []entry // once sorted: by request, then id, then offset
	isSorted bool
	// matchesByID replaces the request and route hashes with the id, wherever results are matched to rows.
	matchesByID bool
	// hasCopies means that some line was itself reused, so that two entries may hold the response of one call.
	hasCopies bool
	// isContinuation marks each entry that is a further table line of the result before it.
	isContinuation bitset.BitSet
}

type entry struct {
	request      uint64 // of the request and route hashes; short, so a match is checked against the result
	id           uint32
	sampleNumber uint16 // 0 if the line is a whole result
	isRecord     bool   // the stored line is an export.Record, not a result line
	isIncomplete bool   // known only for a result line
	offset       int64
}

// NewIndex returns an empty Index, which spools its results as options say. The caller must Close it.
func NewIndex(options spool.Options) *Index { return &Index{results: spool.New(options)} }

// NewIndexByID is NewIndex for an Index that gives a row the result with its id, whatever the request was.
func NewIndexByID(options spool.Options) *Index {
	return &Index{results: spool.New(options), matchesByID: true}
}

// Grow allocates memory for lineCount further lines.
func (x *Index) Grow(lineCount int) { x.entries = slices.Grow(x.entries, lineCount) }

// AddLine adds the JSON line of a row that succeeded.
func (x *Index) AddLine(line []byte) error {
	var id, requestHash, routeHash, incompleteKind string
	for name, value := range gjson.ParseBytes(line).ForEach {
		switch name.Str {
		case "custom_id":
			id = value.String()
		case "generation":
			requestHash = value.Get("request_hash").Str
			routeHash = value.Get("route_hash").Str
			incompleteKind = value.Get("incomplete").Str
			x.hasCopies = x.hasCopies || value.Get("reused").Bool()
		}
	}
	added := x.newKey(requestHash, routeHash, id)
	added.isIncomplete = incompleteKind != ""
	return x.addEntry(added, line)
}

// AddRecord adds one table line of a row that succeeded.
func (x *Index) AddRecord(record *export.Record) error {
	added := x.newKey(record.RequestHash, record.RouteHash, record.ID)
	added.sampleNumber = uint16(record.SampleNumber)
	added.isRecord = true
	stored, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return x.addEntry(added, stored)
}

func (x *Index) addEntry(added entry, stored []byte) error {
	added.offset = x.results.Size()
	x.entries = append(x.entries, added)
	x.isSorted = false
	return x.results.WriteLine(stored)
}

func (x *Index) newKey(requestHash, routeHash, id string) entry {
	if x.matchesByID {
		return entry{request: xxh3.HashString(id)}
	}
	return entry{request: xxh3.HashString(requestHash + routeHash), id: uint32(xxh3.HashString(id))}
}

func compareKeys(a, b entry) int {
	return cmp.Or(cmp.Compare(a.request, b.request), cmp.Compare(a.id, b.id))
}

func (x *Index) sortEntries() {
	if x.isSorted {
		return
	}
	slices.SortFunc(x.entries, func(a, b entry) int { return cmp.Or(compareKeys(a, b), cmp.Compare(a.offset, b.offset)) })
	x.deleteReplacedEntries()
	x.markContinuations()
	x.isSorted = true
}

// deleteReplacedEntries deletes each incomplete result whose row also has a complete one, as after a retry with redo.
func (x *Index) deleteReplacedEntries() {
	kept := x.entries[:0]
	for remaining := x.entries; len(remaining) > 0; {
		count := 1
		for count < len(remaining) && compareKeys(remaining[0], remaining[count]) == 0 {
			count++
		}
		hasCompleteResult := slices.ContainsFunc(remaining[:count], func(e entry) bool { return !e.isIncomplete })
		for _, e := range remaining[:count] {
			if !e.isIncomplete || !hasCompleteResult {
				kept = append(kept, e)
			}
		}
		remaining = remaining[count:]
	}
	x.entries = kept
}

// markContinuations groups the table lines of each result, which a spreadsheet may
// have sorted. A repeated sample number starts another result, as in joined files.
func (x *Index) markContinuations() {
	x.isContinuation.ClearAll()
	var sampleNumbers map[uint16]bool // of the current result, once it has several lines
	for index := 1; index < len(x.entries); index++ {
		previous := x.entries[index-1]
		current := x.entries[index]
		if compareKeys(previous, current) != 0 || current.sampleNumber == 0 || previous.sampleNumber == 0 {
			sampleNumbers = nil
			continue
		}
		if sampleNumbers == nil {
			sampleNumbers = map[uint16]bool{}
		}
		sampleNumbers[previous.sampleNumber] = true
		if sampleNumbers[current.sampleNumber] {
			sampleNumbers = nil
		} else {
			x.isContinuation.Set(uint(index))
		}
	}
}

// Len counts the results.
func (x *Index) Len() int {
	x.sortEntries()
	return len(x.entries) - int(x.isContinuation.Count())
}

// Close deletes the spooled results.
func (x *Index) Close() { x.results.Close() }

package result

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/minio/minlz"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
)

const (
	// MaxInlineLine is the maximum length of a line inside a group. See Result.Offload.
	MaxInlineLine = 256 << 10
	// fullGroupBytes is the size at which a group is full. It leaves room in a NATS message for the last line added
	// and for the header.
	fullGroupBytes = 640 << 10

	groupVersion = 1
	maxTextBytes = 300
)

// Result is what is stored for a row: its line, and the fields that the batch's totals need, so that nothing parses
// the line again.
type Result struct {
	Row        int
	Failed     bool
	Fallback   bool
	Stopped    bool // Failed because the batch stopped after the first attempt began
	Incomplete batch.IncompleteKind
	Model      string // that served the row
	// IsPromptTruncated is that of the line's Generation.
	IsPromptTruncated bool
	// RequestedModelHash is HashModel of the model that the row names, which differs from Model after a fallback.
	RequestedModelHash uint32
	// Usage and Cost leave out the attempts that were stored as a Charge.
	Usage   batch.Usage
	Cost    batch.Money
	Savings batch.Savings
	Cause   Error         // of a failed row, for the batch's error summary; truncated to maxTextBytes
	Line    []byte        // empty if Large is set
	Large   batch.BlobRef // holds a line longer than MaxInlineLine
	// OriginalRow is set for a duplicate row. In RESULTS, it marks a reference: see NewReference.
	OriginalRow int64
}

// HashModel returns the checksum by which a stored result identifies a model name.
func HashModel(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

// The bits of a result's flags. The three from kindShift on are the index of Incomplete in storedKinds, and the 32
// from modelHashShift on are RequestedModelHash.
const (
	failedFlag          = 1 << 0
	fallbackFlag        = 1 << 1
	kindShift           = 2
	stoppedFlag         = 1 << 5
	extendedFlag        = 1 << 6
	promptTruncatedFlag = 1 << 15
	modelHashShift      = 16
)

var storedKinds = [8]batch.IncompleteKind{
	batch.IncompleteNone,
	batch.IncompleteTruncated,
	batch.IncompleteEmpty,
	batch.IncompleteRefused,
	batch.IncompleteFiltered,
}

// Skipped reports whether the row made no call because its prompt values were empty.
// Such a result is also Failed, since its line belongs in the error file.
func (r *Result) Skipped() bool { return r.Failed && r.Model == "" && r.Cause.Code == CodeSkipped }

// Append appends the binary encoding of r to b.
func (r *Result) Append(b []byte) []byte {
	flags := int64(slices.Index(storedKinds[:], r.Incomplete)) << kindShift
	flags |= int64(r.RequestedModelHash) << modelHashShift
	if r.Failed {
		flags |= failedFlag
	}
	if r.Fallback {
		flags |= fallbackFlag
	}
	if r.IsPromptTruncated {
		flags |= promptTruncatedFlag
	}
	if r.Stopped {
		flags |= stoppedFlag
	}
	if r.hasExtension() {
		flags |= extendedFlag
	}
	numbers := [...]int64{
		int64(r.Row), flags,
		r.Usage.Input, r.Usage.Cached, r.Usage.Output, r.Usage.Reasoning,
		int64(r.Cost), r.Large.Bytes,
	}
	for _, number := range numbers {
		b = binary.AppendVarint(b, number)
	}
	for _, text := range [...]string{r.Model, r.Cause.Code, r.Cause.Message, r.Large.ID} {
		text = text[:min(len(text), maxTextBytes)]
		b = append(binary.AppendVarint(b, int64(len(text))), text...)
	}
	b = append(binary.AppendVarint(b, int64(len(r.Line))), r.Line...)
	if flags&extendedFlag != 0 {
		b = r.appendExtension(b)
	}
	return b
}

var errMalformed = errors.New("a stored result is malformed")

type decoder struct {
	remaining []byte
	err       error
}

func (d *decoder) readNumber() int64 {
	n, size := binary.Varint(d.remaining)
	if size <= 0 {
		d.err = errMalformed
		return 0
	}
	d.remaining = d.remaining[size:]
	return n
}

func (d *decoder) readBytes() []byte {
	size := d.readNumber()
	if size < 0 || size > int64(len(d.remaining)) {
		d.err = errMalformed
		return nil
	}
	field := d.remaining[:size:size]
	d.remaining = d.remaining[size:]
	return field
}

// Decode returns the first result in data and the size of its encoding. r.Line is a slice of data.
func Decode(data []byte) (r Result, size int, err error) {
	d := decoder{remaining: data}
	r.Row = int(d.readNumber())
	flags := d.readNumber()
	r.Failed = flags&failedFlag != 0
	r.Fallback = flags&fallbackFlag != 0
	r.IsPromptTruncated = flags&promptTruncatedFlag != 0
	r.Stopped = flags&stoppedFlag != 0
	r.Incomplete = storedKinds[flags>>kindShift&7]
	r.RequestedModelHash = uint32(flags >> modelHashShift)
	r.Usage = batch.Usage{Input: d.readNumber(), Cached: d.readNumber(), Output: d.readNumber(), Reasoning: d.readNumber()}
	r.Cost = batch.Money(d.readNumber())
	r.Large.Bytes = d.readNumber()
	r.Model = string(d.readBytes())
	r.Cause.Code = string(d.readBytes())
	r.Cause.Message = string(d.readBytes())
	r.Large.ID = string(d.readBytes())
	r.Line = d.readBytes()
	if flags&extendedFlag != 0 {
		d.readExtension(&r)
	}
	return r, len(data) - len(d.remaining), d.err
}

// Group collects results of one batch for one message of RESULTS. Its zero value is empty.
type Group struct {
	Rows         []int
	uncompressed []byte
}

// Add appends r, whose Line must be at most MaxInlineLine bytes long.
func (g *Group) Add(r *Result) {
	if _, isCharge := r.AsCharge(); !isCharge {
		g.Rows = append(g.Rows, r.Row)
	}
	g.uncompressed = r.Append(g.uncompressed)
}

// Full reports whether the group must be stored and Reset before the next Add.
func (g *Group) Full() bool {
	return len(g.uncompressed) >= fullGroupBytes || len(g.Rows) >= bus.MaxGroupRows
}

// IsEmpty reports whether the group has no result and no charge.
func (g *Group) IsEmpty() bool { return len(g.uncompressed) == 0 }

// Size returns the uncompressed bytes of the results that were added, or that Each last decoded.
func (g *Group) Size() int { return len(g.uncompressed) }

// Reset empties the group and retains its buffers.
func (g *Group) Reset() {
	g.Rows = g.Rows[:0]
	g.uncompressed = g.uncompressed[:0]
}

// Encode returns the compressed message. It reuses buffer if that is large enough.
func (g *Group) Encode(buffer []byte) []byte {
	buffer = slices.Grow(append(buffer[:0], groupVersion), minlz.MaxEncodedLen(len(g.uncompressed)))
	// AppendEncoded fails only for blocks that are far larger than a full group.
	buffer, _ = minlz.AppendEncoded(buffer, g.uncompressed, minlz.LevelFastest)
	return buffer
}

// Each calls visit with every result of an encoded group and with that
// result's own encoding. Both are valid until the Group is used again.
func (g *Group) Each(message []byte, visit func(r *Result, encoded []byte) error) (err error) {
	if len(message) == 0 || message[0] != groupVersion {
		return errMalformed
	}
	if size, err := minlz.DecodedLen(message[1:]); err != nil || size > 2*fullGroupBytes {
		return errMalformed
	}
	if g.uncompressed, err = minlz.Decode(g.uncompressed[:cap(g.uncompressed)], message[1:]); err != nil {
		return err
	}
	var r Result
	var size int
	for remaining := g.uncompressed; len(remaining) > 0; remaining = remaining[size:] {
		if r, size, err = Decode(remaining); err != nil {
			return err
		}
		if err := visit(&r, remaining[:size]); err != nil {
			return err
		}
	}
	return nil
}

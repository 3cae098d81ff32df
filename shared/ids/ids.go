// Package ids generates and validates the identifiers of everything that Barge stores. They
// sort by creation time and are valid in a NATS subject or key.
package ids

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// Kind is the type prefix of an id.
type Kind string

// The kinds of id.
const (
	Batch   Kind = "batch_"
	File    Kind = "file-"
	Upload  Kind = "upload_"
	Part    Kind = "part_"
	Blob    Kind = "blob_"
	Request Kind = "req_"
	Process Kind = "proc_"
)

var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// New returns a new unique id.
func (k Kind) New() string { return k.format(ulid.MustNew(ulid.Now(), entropy)) }

// Time returns the creation time of id, and whether id is a valid id of kind k.
func (k Kind) Time(id string) (time.Time, bool) {
	encoded, found := strings.CutPrefix(id, string(k))
	parsed, err := ulid.ParseStrict(encoded)
	return parsed.Timestamp(), found && err == nil
}

// Compact splits id into its kind and 16 bytes. For any other text it returns no kind, and that text.
func Compact(id string) (Kind, string) {
	kindLength := len(id) - ulid.EncodedSize
	if kindLength <= 0 || id != strings.ToLower(id) {
		return "", id
	}
	parsed, err := ulid.ParseStrict(id[kindLength:])
	if err != nil {
		return "", id
	}
	return Kind(id[:kindLength]), string(parsed[:])
}

// Expand is the inverse of Compact.
func (k Kind) Expand(compact string) string {
	if k == "" {
		return compact
	}
	var value ulid.ULID
	copy(value[:], compact)
	return k.format(value)
}

func (k Kind) format(value ulid.ULID) string {
	var text [ulid.EncodedSize]byte
	_ = value.MarshalTextTo(text[:]) // it fails only for another length
	for i := range text {
		text[i] |= 'a' - 'A' // a digit has this bit already
	}
	return string(k) + string(text[:])
}

// IsValid reports whether id is well-formed for kind k. Validate a caller's id before using it
// in a subject or a key.
func (k Kind) IsValid(id string) bool {
	_, ok := k.Time(id)
	return ok
}

package batch

import (
	"fmt"
	"slices"
)

// IncompleteKind says why a finished response is incomplete.
// Such a response is a success: it is stored, and counted under its kind.
type IncompleteKind string

// The kinds of incomplete response.
const (
	IncompleteNone      IncompleteKind = ""          // the response is not incomplete
	IncompleteTruncated IncompleteKind = "truncated" // generation stopped before the model ended its turn
	IncompleteEmpty     IncompleteKind = "empty"     // the model ended its turn with no output
	IncompleteRefused   IncompleteKind = "refused"   // the model declined the request
	IncompleteFiltered  IncompleteKind = "filtered"  // the provider's content filter removed output
)

// IncompleteKinds lists every kind but IncompleteNone.
var IncompleteKinds = []IncompleteKind{IncompleteTruncated, IncompleteEmpty, IncompleteRefused, IncompleteFiltered}

// CheckIncompleteKinds returns an error for the first of kinds that is not in IncompleteKinds.
func CheckIncompleteKinds(kinds []IncompleteKind) error {
	for _, kind := range kinds {
		if !slices.Contains(IncompleteKinds, kind) {
			return fmt.Errorf("%.40q is not one of %q", kind, IncompleteKinds)
		}
	}
	return nil
}

// IncompleteCounts counts the successful rows whose response is incomplete, by kind.
type IncompleteCounts struct {
	Truncated int `json:"truncated"`
	Empty     int `json:"empty"`
	Refused   int `json:"refused"`
	Filtered  int `json:"filtered"`
}

// Add counts one row of the given kind. It ignores IncompleteNone.
func (c *IncompleteCounts) Add(kind IncompleteKind) {
	if count := c.find(kind); count != nil {
		*count++
	}
}

// find returns the field for kind, or nil if there is none.
func (c *IncompleteCounts) find(kind IncompleteKind) *int {
	switch kind {
	case IncompleteTruncated:
		return &c.Truncated
	case IncompleteEmpty:
		return &c.Empty
	case IncompleteRefused:
		return &c.Refused
	case IncompleteFiltered:
		return &c.Filtered
	}
	return nil
}

// Total returns the count of all kinds.
func (c IncompleteCounts) Total() int { return c.Truncated + c.Empty + c.Refused + c.Filtered }

// Get returns the count of one kind.
func (c IncompleteCounts) Get(kind IncompleteKind) int {
	count := c.find(kind)
	if count == nil {
		return 0
	}
	return *count
}

// Merge adds other to c.
func (c *IncompleteCounts) Merge(other IncompleteCounts) {
	for _, kind := range IncompleteKinds {
		*c.find(kind) += other.Get(kind)
	}
}

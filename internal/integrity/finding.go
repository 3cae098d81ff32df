// Package integrity detects damage in a data directory before the embedded NATS
// server opens it.
//
// Checksums find changed bytes. A manifest of the blocks, and the last
// acknowledged sequence of each stream, find missing ones. After a kill the
// manifest can list a block that NATS removed just before, so a missing block
// then counts as damage only if the records show that something is lost.
package integrity

import (
	"fmt"
	"slices"
	"strings"
)

// Kind classifies a Finding.
type Kind string

// The kinds of Finding.
const (
	// Damaged data prevents a start.
	Damaged Kind = "damaged"
	// Orphaned data is intact, but no record refers to it.
	Orphaned Kind = "orphaned"
	// Recovered data was damaged, and a repair has restored it.
	Recovered Kind = "recovered"
	// Lost data was damaged, and a repair could not restore it.
	Lost Kind = "lost"
)

// Finding is one result of a check or a repair.
type Finding struct {
	Kind Kind `json:"kind"`
	// Name is a path in the data directory, or the id of a batch, file or blob.
	Name    string `json:"name"`
	Message string `json:"message"`
}

func (f Finding) String() string { return f.Name + ": " + f.Message }

// Findings is a list of findings in the order of their discovery.
type Findings []Finding

// Add appends a finding whose message is formatted as by fmt.Sprintf.
func (f *Findings) Add(kind Kind, name, format string, args ...any) {
	*f = append(*f, Finding{Kind: kind, Name: name, Message: fmt.Sprintf(format, args...)})
}

// Filter returns the findings of one kind.
func (f Findings) Filter(kind Kind) Findings {
	return slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return finding.Kind != kind })
}

// DamageError prevents the use of a damaged data directory.
type DamageError struct {
	Directory string
	Findings  Findings
}

func (e *DamageError) Error() string {
	const maxListed = 3
	var listed []string
	for _, finding := range e.Findings[:min(len(e.Findings), maxListed)] {
		listed = append(listed, finding.String())
	}
	if len(e.Findings) > maxListed {
		listed = append(listed, fmt.Sprintf("and %d more", len(e.Findings)-maxListed))
	}
	return fmt.Sprintf("the data directory is damaged (%s). Nothing was deleted. "+
		"Restore a backup, or recover what can be read with: barge check --repair --data '%s'",
		strings.Join(listed, "; "), e.Directory)
}

// toError returns a DamageError if f has a Damaged finding, and nil otherwise.
func (f Findings) toError(directory string) error {
	damaged := f.Filter(Damaged)
	if len(damaged) == 0 {
		return nil
	}
	return &DamageError{Directory: directory, Findings: damaged}
}

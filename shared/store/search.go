package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/barge/barge/shared/batch"
)

// maxSearchPrefixBytes bounds the catalog's memory for a batch with long metadata, whose record a search must read.
const maxSearchPrefixBytes = 256

// Search is the lower-case words that a batch must all contain: in its id, in its input file's name, or in a pair of
// its metadata written as NAME=VALUE.
type Search []string

// NewSearch splits text into words. An empty text matches every batch.
func NewSearch(text string) Search { return strings.Fields(strings.ToLower(text)) }

// MayMatch is false only if Matches is false for the record of entry.
func (s Search) MayMatch(entry *BatchEntry) bool {
	return len(entry.SearchPrefix) == maxSearchPrefixBytes || s.isContainedIn(entry.ID, entry.SearchPrefix)
}

// Matches reports whether r contains every word.
func (s Search) Matches(r *batch.Record) bool {
	return len(s) == 0 || s.isContainedIn(r.ID, buildSearchText(r))
}

func (s Search) isContainedIn(id, text string) bool {
	for _, word := range s {
		// A short word occurs by chance in many ids.
		isInID := len(word) >= minIDWordBytes && strings.Contains(strings.ToLower(id), word)
		if !isInID && !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

const minIDWordBytes = 6

func buildSearchText(r *batch.Record) string {
	lines := []string{r.InputFilename}
	for _, name := range slices.Sorted(maps.Keys(r.Metadata)) {
		lines = append(lines, name+"="+r.Metadata[name])
	}
	return strings.ToLower(strings.Join(lines, "\n"))
}

func buildSearchPrefix(r *batch.Record) string {
	text := buildSearchText(r)
	return text[:min(len(text), maxSearchPrefixBytes)]
}

package store

import (
	"strings"
	"testing"

	"github.com/barge/barge/shared/batch"
)

func TestSearchMatchesEachWordOfIDFileNameAndMetadata(t *testing.T) {
	short := &batch.Record{ID: "batch_01jgz3v8m5", InputFilename: "Reviews.csv", Metadata: map[string]string{"job": "Été"}}
	long := &batch.Record{Metadata: map[string]string{"a": strings.Repeat("x", 300), "job": "late"}}
	for text, expected := range map[string]*batch.Record{
		"REVIEW job=été": short, "01JGZ3": short, "job=late": long, "reviews late": nil, "01j": nil,
	} {
		search := NewSearch(text)
		for _, record := range []*batch.Record{short, long} {
			if isMatch := search.MayMatch(newBatchEntry(record)) && search.Matches(record); isMatch != (record == expected) {
				t.Errorf("%q in %q: got %v", text, record.ID, isMatch)
			}
		}
	}
	if NewSearch("late").MayMatch(newBatchEntry(short)) {
		t.Error("the entry of a batch with short metadata does not rule out a match")
	}
}

package report

import (
	"slices"
	"testing"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

func TestFormatSavingsNamesEachCauseThatSaved(t *testing.T) {
	savings := api.NewSavings(batch.Savings{DuplicateRows: 1, DuplicateCost: batch.Dollars(2), PackedRows: 1500}, 0)
	savings.Add(api.NewSavings(batch.Savings{DuplicateRows: 1, CacheCost: -batch.Dollars(0.5)}, 0))
	expected := []string{
		"2 calls ($2.00) by deduplication",
		"1,500 calls by packing",
		"0 input tokens (a loss of $0.50) by the prompt cache",
	}
	if actual := FormatSavings(savings); !slices.Equal(actual, expected) || savings.TotalUSD != 1.5 {
		t.Errorf("got %q and a total of %v, expected %q and 1.5", actual, savings.TotalUSD, expected)
	}
}

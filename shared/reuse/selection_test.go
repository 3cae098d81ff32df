package reuse_test

import (
	"slices"
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

func TestCompleteResultReplacesAnIncompleteOneOfItsRow(t *testing.T) {
	const body = `{"model":"m"}`
	earlier := []earlierResult{
		{id: "a", body: body, callNumber: 1, incomplete: batch.IncompleteTruncated},
		{id: "b", body: body, callNumber: 2, incomplete: batch.IncompleteTruncated},
		{id: "a", body: body, callNumber: 3},
	}
	b := newBatch(config.Upstream{}, "", formatLine("a", body), formatLine("b", body), formatLine("c", body))
	if actual := matchCallNumbers(t, earlier, b); !slices.Equal(actual, []int{3, 2, 0}) {
		t.Errorf("got the calls %v, expected 3, 2 and none", actual)
	}
}

func TestEachRowThatReusesATableSavesOneCall(t *testing.T) {
	const body = `{"model":"m","temperature":0}`
	index := reuse.NewIndex(spool.Options{Directory: t.TempDir()})
	defer index.Close()
	for id, inputTokens := range map[string]int64{"original": 1000, "copy": 0} {
		record := export.Record{
			ID: id, RequestHash: rows.RequestHash(endpoint.Chat, []byte(body)), Text: "x", FinishReason: "stop",
		}
		record.InputTokens = inputTokens
		if err := index.AddRecord(&record); err != nil {
			t.Fatal(err)
		}
	}
	b := newBatch(config.Upstream{}, "", formatLine("original", body), formatLine("copy", body), formatLine("new", body))
	b.Config.Models[0].Price = &config.Price{Input: 1000}
	var savings batch.Savings
	err := index.Match(b, func(request *reuse.Request, _ *result.Line) error {
		savings.Add(request.ComputeSavings())
		return nil
	})
	if err != nil || savings.ReusedCost != batch.Dollars(3) {
		t.Errorf("got %+v and %v, expected $3", savings, err)
	}
}

package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

// formatCustomID contains the text that separates the members of a line.
func formatCustomID(row int) []byte { return fmt.Appendf(nil, `"%d,\"response\":,"`, row) }

// buildCalledResult returns a result whose response names row. Every third row fails, and row 1 is large.
func buildCalledResult(t *testing.T, env *service.Env, batchID string, row int) result.Result {
	padding := ""
	if row == 1 {
		padding = strings.Repeat("x", result.MaxInlineLine)
	}
	usage := batch.Usage{Input: 10}
	line := result.Line{
		Batch: batchID, CustomID: formatCustomID(row),
		Response:   &result.Response{Status: 200, Body: fmt.Appendf(nil, `{"calledRow":%d,"padding":%q}`, row, padding)},
		Generation: result.Generation{Row: row, Model: "m", Attempts: 2, Usage: usage},
	}
	called := result.Result{Row: row, Failed: row%3 == 0, Model: "m", Usage: usage, Cost: 7, Line: line.Encode()}
	must(t, called.Offload(t.Context(), env.Store.Blobs, batchID))
	return called
}

// A deposed leader can store a reference twice, after its original's result, or to another duplicate.
func TestDuplicatesGetTheirOriginalsResultInAnyOrder(t *testing.T) {
	const rowCount = 40
	env := servicetest.NewEnv(t, config.Default())
	servicetest.Start(t, env, runAggregator)
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		id := createBatch(t, env, rowCount)
		calledRows := make([]int, rowCount+1) // whose response each row must get
		var stored []result.Result
		var expected batch.Totals
		var callCount int64
		for row := 1; row <= rowCount; row++ {
			if row == 1 || random.IntN(3) == 0 {
				calledRows[row] = row
				stored = append(stored, buildCalledResult(t, env, id, row))
				callCount++
			} else {
				originalRow := 1 + random.IntN(row-1)
				calledRows[row] = calledRows[originalRow]
				reference := result.NewReference(id, row, formatCustomID(row), originalRow)
				stored = append(stored, reference, reference)
			}
			if calledRows[row]%3 == 0 {
				expected.DeadLetters++
			} else if calledRows[row] != row {
				expected.Savings.Add(batch.Savings{DuplicateRows: 1, DuplicateCost: 7})
			}
		}
		random.Shuffle(len(stored), func(i, j int) { stored[i], stored[j] = stored[j], stored[i] })
		for chunk := range slices.Chunk(stored, 20) {
			var group result.Group
			for index := range chunk {
				group.Add(&chunk[index])
			}
			must(t, env.Bus.StoreResults(t.Context(), id, group.Rows, group.Encode(nil)))
		}

		record := waitUntilEnded(t, env, id)
		usage, cost := record.TotalUsage()
		if record.DeadLetters != expected.DeadLetters || record.Savings != expected.Savings ||
			usage.Input != 10*callCount || int64(cost) != 7*callCount || int64(record.Spend[0].Rows) > callCount {
			t.Errorf("seed %d: got %+v after %d calls, expected %+v", seed, record.Totals, callCount, expected)
		}
		checkCopiedLines(t, env, id, calledRows)
	}
}

func checkCopiedLines(t *testing.T, env *service.Env, id string, calledRows []int) {
	ended, err := env.Results.Open(t.Context(), api.Caller{Workspace: "w"}, id)
	must(t, err)
	row := 0
	for line, err := range ended.Results(t.Context(), 1) {
		must(t, err)
		row++
		const path = "[id,custom_id,response.body.calledRow,generation.row,generation.reused,generation.usage.input_tokens]"
		reuseAndUsage := "false,10"
		if calledRows[row] != row {
			reuseAndUsage = fmt.Sprintf("%t,0", calledRows[row]%3 != 0) // the copy of a failure is not reused
		}
		lineID := strings.Replace(id, "batch_", "batch_req_", 1)
		expected := fmt.Sprintf(
			`["%s_%d",%s,%d,%d,%s]`,
			lineID,
			row,
			formatCustomID(row),
			calledRows[row],
			row,
			reuseAndUsage,
		)
		if actual := gjson.GetBytes(line.JSON, path).Raw; actual != expected || !gjson.ValidBytes(line.JSON) {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
	if row != len(calledRows)-1 {
		t.Errorf("got %d lines, expected %d", row, len(calledRows)-1)
	}
}

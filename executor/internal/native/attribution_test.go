package native

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
)

var seedCount = flag.Int("seeds", 3, "number of seeds in TestOnlyBadRowsFailUnderRandomFaults")

func rejectPrompts(isBad func(prompt string) bool) func([]fakeRow) error {
	return func(rows []fakeRow) error {
		if slices.ContainsFunc(rows, func(row fakeRow) bool { return isBad(row.prompt) }) {
			return newProviderError(upstream.Rejected, http.StatusBadRequest, "invalid_row")
		}
		return nil
	}
}

// Each seed has rows that are rejected alone, rows for which their whole part is rejected, and an
// outage of the account, which has a made-up status and fails either creates or rows.
func TestOnlyBadRowsFailUnderRandomFaults(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			runWithFixture(t, func(f *fixture) { checkRandomFaults(f, rand.New(rand.NewPCG(uint64(seed), 0))) })
		})
	}
}

func checkRandomFaults(f *fixture, random *rand.Rand) {
	rowCount := 1 + random.IntN(9)
	f.settings.Native.PartRows = 2 + random.IntN(9)
	f.settings.Native.PollInterval = batchDuration / 2
	codesByPrompt := map[string]string{}
	for row := 1; row <= rowCount; row++ {
		codesByPrompt[fmt.Sprint("a", row)] = []string{"invalid_row", "http_418", "m", "m", "m"}[random.IntN(5)]
	}
	outageStatus := []int{403, 404, 451, 424, 498, 500, 599}[random.IntN(7)]
	failsCreates := random.IntN(2) == 0
	// The outage begins at a request, so that it may begin between any two steps.
	requestsBeforeOutage := random.IntN(8)
	var outageEndsAt time.Time
	isInOutage := func() bool {
		if requestsBeforeOutage == 0 {
			outageEndsAt = time.Now().Add(10 * batchDuration)
		}
		requestsBeforeOutage--
		return time.Now().Before(outageEndsAt)
	}
	f.provider.beforeCreate = func(rows []fakeRow) error {
		if failsCreates && isInOutage() {
			kind := map[int]upstream.Kind{4: upstream.Rejected, 5: upstream.ServerError}[outageStatus/100]
			return newProviderError(kind, outageStatus, "account_problem")
		}
		return rejectPrompts(func(prompt string) bool { return codesByPrompt[prompt] == "invalid_row" })(rows)
	}
	f.provider.getStatus = func(row fakeRow) int {
		if !failsCreates && isInOutage() {
			return outageStatus
		} else if codesByPrompt[row.prompt] == "http_418" {
			return http.StatusTeapot
		}
		return http.StatusOK
	}
	f.createBatch("a", rowCount)
	f.startLeader()
	f.waitUntil("every row has a result", func() bool { return len(f.readResults()) >= rowCount })
	for _, summary := range f.readResults() {
		fields := strings.Split(summary, ":")
		if isGood := codesByPrompt[fields[0]] == "m"; isGood != (fields[1] == "m") {
			f.t.Errorf("got %s, expected %v; outage status %d, submissions %q",
				summary, codesByPrompt, outageStatus, f.provider.listSubmissions())
		}
	}
}

func TestBatchFailsWhenEverySampleIsRejected(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		createCount := 0
		f.provider.beforeCreate = func(rows []fakeRow) error {
			createCount++
			return rejectPrompts(func(prompt string) bool { return prompt != controlPrompt })(rows)
		}
		f.createBatch("a", 1000)
		f.startLeader()
		f.waitUntil("the batch is drained", func() bool { return f.readRecord().Native.Drained })
		record := f.readRecord()
		if record.FinalStatus != batch.Failed || !strings.Contains(f.readResults()[0], "invalid_row") {
			f.t.Errorf("the final status is %q with the results %q", record.FinalStatus, f.readResults())
		}
		f.provider.withLock(func() {
			if limit := 3 * maxConsecutiveRejections; createCount > limit {
				f.t.Errorf("%d creates, expected at most %d", createCount, limit)
			}
		})
	})
}

func TestRowThatMakesCreatesFailIsTheOnlyDeadLetter(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.settings.Native.SettleTime = time.Second
		f.provider.beforeCreate = func(rows []fakeRow) error {
			if slices.ContainsFunc(rows, func(row fakeRow) bool { return row.prompt == "a2" }) {
				return newProviderError(upstream.ServerError, http.StatusInternalServerError, "crash")
			}
			return nil
		}
		f.createBatch("a", 3)
		f.startLeader()
		f.expectResults("a1:m:1", "a2:crash:2", "a3:m:1")
	})
}

func TestRejectionThatAnotherRowSurvivedUsesAllAttempts(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.settings.MaxAttempts = 3
		f.provider.getStatus = func(row fakeRow) int {
			if failureCount := map[string]int{"a1": 1, "a2": 2}[row.prompt]; len(f.provider.batches) <= failureCount {
				return 498
			}
			return http.StatusOK
		}
		f.createBatch("a", 3)
		f.startLeader()
		f.expectResults("a1:m:2", "a2:m:3", "a3:m:1")
	})
}

func TestRowsFallBackWhenTheControlRowFailsToo(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.config.Models[0].Fallback = "backup"
		f.config.Models = append(f.config.Models, f.config.Models[0])
		f.config.Models[1].Name = "backup"
		f.config.Models[1].Fallback = ""
		f.provider.getStatus = func(row fakeRow) int { return map[string]int{"m": 424, "backup": 200}[row.model] }
		f.createBatch("a", 2)
		f.startLeader()
		f.expectResults("a1:backup:3", "a2:backup:3")
	})
}

func TestPanicInProviderCallDelaysOnlyItsPart(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.provider.getStatus = func(row fakeRow) int {
			if row.prompt == "a1" {
				panic(row.prompt)
			}
			return http.StatusOK
		}
		f.settings.Native.PartRows = 1
		f.createBatch("a", 2)
		f.startLeader()
		f.waitForMessage("internal error")
		f.waitUntil("the other row has a result", func() bool { return len(f.readResults()) == 1 })
	})
}

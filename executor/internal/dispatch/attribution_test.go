package dispatch

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// newScenario returns a scenario without faults, with one batch of rowCount rows on one replica.
func newScenario(rowCount int, row simulatedRow) *scenario {
	return &scenario{
		replicaCount:           1,
		timeout:                time.Minute,
		batches:                []simulatedBatch{{model: "m0", rows: slices.Repeat([]simulatedRow{row}, rowCount)}},
		isHealthyBatchAffected: true,
	}
}

func assertNoViolations(t *testing.T, s *scenario) simulationResult {
	t.Helper()
	actual := simulate(t, s, 1)
	if len(actual.violations) > 0 {
		t.Errorf("%d violations, such as: %s", len(actual.violations), actual.violations[0])
	}
	return actual
}

func TestCrashesAreBoundedAmongManyCallsInFlight(t *testing.T) {
	for _, attempts := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint("max_attempts ", attempts), func(t *testing.T) {
			s := newScenario(1500, simulatedRow{latency: 100 * time.Millisecond})
			s.maxAttempts = attempts
			s.restartTime = 3 * time.Second
			s.crashSymptom = connectionRefused
			s.batches[0].rows[1000] = simulatedRow{isPoison: true, latency: 50 * time.Millisecond}
			if peak := assertNoViolations(t, s).peakInFlight; peak < 200 {
				t.Errorf("at most %d calls were in flight, too few for this test", peak)
			}
		})
	}
}

func TestCrashBehindProxyThatSends503(t *testing.T) {
	s := newScenario(100, simulatedRow{latency: 100 * time.Millisecond})
	s.restartTime = 3 * time.Second
	s.crashSymptom = http.StatusServiceUnavailable
	s.killSymptom = http.StatusServiceUnavailable
	s.batches[0].rows[50] = simulatedRow{isPoison: true, latency: 50 * time.Millisecond}
	assertNoViolations(t, s)
}

func TestOverloadLowersConcurrencyWhateverItsStatus(t *testing.T) {
	for _, status := range []symptom{400, 500, 577, connectionReset} {
		s := newScenario(1000, simulatedRow{tokens: 100, latency: 100 * time.Millisecond})
		s.contextTokens = 850
		s.isContextShared = true
		s.overloadSymptom = status
		actual := assertNoViolations(t, s)
		if actual.callCount > 1250 || actual.duration > 25*time.Second {
			t.Errorf("symptom %d: %d calls in %s for 1,000 rows, of which 8 fit at once and take 0.1 s",
				status, actual.callCount, actual.duration)
		}
	}
}

func TestFrequentRandom400FailsNoRow(t *testing.T) {
	s := newScenario(500, simulatedRow{latency: 100 * time.Millisecond})
	s.faults = []serverFault{{end: untilTheEnd, replica: -1, symptom: http.StatusBadRequest, rate: 0.4}}
	assertNoViolations(t, s)
}

func TestBatchOfBadRowsTakesAboutOneCallForEach400(t *testing.T) {
	actual := assertNoViolations(t, newScenario(2000, simulatedRow{symptom: 400, latency: time.Millisecond}))
	if actual.callCount > 2100 || actual.duration > 5*time.Second {
		t.Errorf("%d calls in %s for 2,000 rows", actual.callCount, actual.duration)
	}
}

func TestRowsThatHangAtTheDefaultCeilingLeaveRoomForAnotherBatch(t *testing.T) {
	s := newScenario(healthyRowCount, simulatedRow{latency: healthyLatency})
	s.isHealthyBatchAffected = false
	s.maxAttempts = 1
	s.batches[0].startsAt = 25 * time.Second
	rows := slices.Repeat([]simulatedRow{{latency: 3 * time.Second}}, 3000)
	rows = append(rows, slices.Repeat([]simulatedRow{{symptom: hang}}, 2100)...)
	s.batches = append(s.batches, simulatedBatch{workspace: "other", model: "m0", rows: rows})
	if peak := assertNoViolations(t, s).peakInFlight; peak < 2048 {
		t.Errorf("at most %d calls were in flight, so the hung calls did not fill the ceiling", peak)
	}
}

func TestRetryAfterForRowsOfOneBatchStopsAnotherOnlyOnce(t *testing.T) {
	const retryAfter = 30 * time.Second
	s := newScenario(healthyRowCount, simulatedRow{latency: healthyLatency})
	s.batches[0].startsAt = time.Second
	rejected := simulatedRow{symptom: http.StatusServiceUnavailable, retryAfter: retryAfter, latency: time.Millisecond}
	s.batches = append(
		s.batches,
		simulatedBatch{workspace: "other", model: "m0", rows: slices.Repeat([]simulatedRow{rejected}, 3)},
	)
	if duration := simulate(
		t,
		s,
		1,
	).duration; duration < retryAfter-time.Second ||
		duration > retryAfter+healthyBatchTimeout {
		t.Errorf("the healthy batch took %s", duration)
	}
}

// In this scenario two batches need isolation, and the last call for another model often leaves the replica unverified.
func TestIsolationsOnUnverifiedReplicaEnd(t *testing.T) {
	for range 4 {
		assertNoViolations(t, generateScenario(10895))
	}
}

func TestHugeRowsThatHangLeaveRoomForOtherHugeRows(t *testing.T) {
	s := newScenario(5, simulatedRow{isHuge: true, latency: healthyLatency})
	s.isHealthyBatchAffected = false
	s.timeout = 20 * time.Second
	s.batches[0].startsAt = time.Second
	hungRows := slices.Repeat([]simulatedRow{{isHuge: true, symptom: hang}}, 40)
	s.batches = append(s.batches, simulatedBatch{workspace: "other", model: "m0", rows: hungRows})
	assertNoViolations(t, s)
}

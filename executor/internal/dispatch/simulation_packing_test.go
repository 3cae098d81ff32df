package dispatch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/discovery"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/protocol"
)

// embeddingLimits is the limits of a simulated server on calls with several inputs. 0 is no limit.
type embeddingLimits struct {
	maxInputs int
	symptom   symptom       // of a larger call
	endsAt    time.Duration // when the limit is lifted
}

// addEmbeddings makes some batches of a third of the scenarios embeddings. It leaves their faults as they are.
func (g *scenarioGenerator) addEmbeddings(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 18))
	if g.IntN(3) > 0 {
		return
	}
	for i := range g.batches {
		g.batches[i].isEmbeddings = g.IntN(3) > 0
		g.describe("batch %d is embeddings: %t", i, g.batches[i].isEmbeddings)
	}
	g.embeddingLimits = embeddingLimits{maxInputs: g.pick(0, 0, 1, 5, 32), symptom: g.pickStatus(), endsAt: untilTheEnd}
	g.isHealthyBatchAffected = g.isHealthyBatchAffected || g.batches[0].isEmbeddings && g.embeddingLimits.maxInputs > 0
	g.describe("embedding limits: %+v", g.embeddingLimits)
}

// embed serves a call as it would the worst of its rows. Each input is its row's batch and number.
func (s *simulatedServer) embed(
	ctx context.Context,
	endpoint discovery.Endpoint,
	request *upstream.Request,
) upstream.Outcome {
	var (
		worst   simulatedRow
		worstID rowID
		items   []string
	)
	for index, input := range protocol.ListInputs(gjson.ParseBytes(request.Body)) {
		var id rowID
		_, _ = fmt.Sscan(input.Str, &id.batch, &id.number)
		if r := s.batches[id.batch].rows[id.number-1]; index == 0 || r.isPoison || r.isBad() && !worst.isPoison {
			worst = r
			worstID = id
		}
		items = append(items, fmt.Sprintf(`{"index":%d,"embedding":[%d]}`, index, id.number))
	}
	if len(items) > 1 && !worst.isPoison {
		worstID = rowID{} // the failure is no attempt of that row
	}
	limits := s.embeddingLimits
	if limits.maxInputs > 0 && len(items) > limits.maxInputs && time.Since(s.startedAt) < limits.endsAt {
		worst = simulatedRow{symptom: limits.symptom, latency: time.Millisecond}
		worstID = rowID{}
	}
	outcome := s.serve(ctx, endpoint, request.UpstreamModel, worstID, worst)
	if outcome.Kind == upstream.Succeeded {
		outcome.Response.Body = []byte(`{"data":[` + strings.Join(items, ",") + `]}`)
	}
	return outcome
}

func newEmbeddingsScenario(rowCount int) *scenario {
	s := newScenario(rowCount, simulatedRow{})
	s.batches[0].isEmbeddings = true
	for i := range s.batches[0].rows {
		s.batches[0].rows[i].latency = 50 * time.Millisecond
	}
	return s
}

func assertAtMost[T int | time.Duration](t *testing.T, name string, actual, expectedMax T) {
	t.Helper()
	t.Logf("%s: %v", name, actual)
	if actual > expectedMax {
		t.Errorf("%s: got %v, expected at most %v", name, actual, expectedMax)
	}
}

func TestPackingFindsTheLimitWhateverItsSymptom(t *testing.T) {
	const rowCount = 1500
	for _, maxInputs := range []int{8, 32} {
		for _, cause := range []symptom{413, 429, 477, 503, connectionReset} {
			s := newEmbeddingsScenario(rowCount)
			s.embeddingLimits = embeddingLimits{maxInputs: maxInputs, symptom: cause, endsAt: untilTheEnd}
			actual := assertNoViolations(t, s)
			assertAtMost(t, fmt.Sprintf("calls with %+v", s.embeddingLimits), actual.callCount, 2*rowCount/maxInputs)
		}
	}
}

func TestPackingEndsOnAServerThatTakesNoArraysAndResumesWhenItDoes(t *testing.T) {
	const rowCount = 1000
	s := newEmbeddingsScenario(rowCount)
	s.requestsPerMinute = 600
	s.embeddingLimits = embeddingLimits{maxInputs: 1, symptom: 400, endsAt: untilTheEnd}
	assertAtMost(t, "calls", assertNoViolations(t, s).callCount, rowCount+30)
	s.embeddingLimits.endsAt = 10 * time.Second
	assertAtMost(t, "calls with a limit that ends", assertNoViolations(t, s).callCount, rowCount/4)
}

func TestCallsAreFullUnderARequestLimit(t *testing.T) {
	s := newEmbeddingsScenario(3000)
	s.requestsPerMinute = 60
	assertAtMost(t, "calls", assertNoViolations(t, s).callCount, 3000/256+4)
}

func TestEmbeddingBatchSizeOfOneTurnsPackingOff(t *testing.T) {
	s := newEmbeddingsScenario(100)
	s.embeddingBatchSize = 1
	if callCount := assertNoViolations(t, s).callCount; callCount != 100 {
		t.Errorf("got %d calls, expected 100", callCount)
	}
}

func TestSmallEmbeddingsBatchDoesNotWaitForRows(t *testing.T) {
	actual := assertNoViolations(t, newEmbeddingsScenario(5))
	assertAtMost(t, "calls", actual.callCount, 1)
	assertAtMost(t, "duration", actual.duration, 50*time.Millisecond+maxFillDelay/2)
}

// With max_attempts 1, a neighbour that was charged an attempt would be a dead letter.
func TestBadInputCostsItsNeighboursNoAttempt(t *testing.T) {
	for _, cause := range []symptom{400, 500, 503, hang} {
		s := newEmbeddingsScenario(600)
		s.maxAttempts = 1
		s.batches[0].rows[300].symptom = cause
		assertAtMost(t, fmt.Sprint("calls with symptom ", cause), assertNoViolations(t, s).callCount, 150)
	}
}

func TestCrashesAreBoundedForAnInputInASharedCall(t *testing.T) {
	s := newEmbeddingsScenario(600)
	s.restartTime = 3 * time.Second
	s.crashSymptom = connectionRefused
	s.batches[0].rows[300].isPoison = true
	assertNoViolations(t, s)
}

func TestBatchOfBadInputsTakesAboutOneCallForEach(t *testing.T) {
	s := newEmbeddingsScenario(400)
	for i := range s.batches[0].rows {
		s.batches[0].rows[i].symptom = 400
	}
	assertAtMost(t, "calls", assertNoViolations(t, s).callCount, 500)
}

func TestEmbeddingsFillCallsBesideAnotherEndpoint(t *testing.T) {
	s := newEmbeddingsScenario(3000)
	s.requestsPerMinute = 600
	s.batches = append(s.batches, newScenario(600, simulatedRow{}).batches...)
	assertAtMost(t, "calls", assertNoViolations(t, s).callCount, 600+30)
}

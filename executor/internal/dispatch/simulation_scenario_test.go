package dispatch

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A symptom is how a simulated call fails: with an HTTP status, or in one of these ways.
type symptom int

const (
	noSymptom symptom = -iota
	connectionReset
	connectionRefused
	hang
)

func (s symptom) blamesRequest() bool { return s == 400 || s == 413 || s == 422 || s == 501 }

// simulatedRow is good unless it has a symptom or crashes its replica.
type simulatedRow struct {
	symptom    symptom
	isPoison   bool
	retryAfter time.Duration // sent with its symptom
	isHuge     bool
	tokens     int // what it takes of a shared context
	latency    time.Duration
}

func (r simulatedRow) isBad() bool { return r.symptom != noSymptom || r.isPoison }

type simulatedBatch struct {
	workspace, model string
	startsAt         time.Duration
	rows             []simulatedRow
	isEmbeddings     bool
}

// serverFault makes the calls that end within its period fail. An empty model, or a replica of -1, means all.
type serverFault struct {
	start, end time.Duration
	replica    int
	model      string
	symptom    symptom
	rate       float64 // the share of calls that fail
}

// scenario is one random mix of faults. Its first batch is healthy, and has its own workspace.
type scenario struct {
	replicaCount int
	timeout      time.Duration
	batches      []simulatedBatch
	faults       []serverFault
	restartTime  time.Duration // after a crash
	crashSymptom symptom       // of the calls to a replica that has crashed
	killSymptom  symptom       // of the calls in flight at a crash; the default is connectionReset
	maxAttempts  int           // 0 is the default
	// 0 is the default of each setting.
	requestsPerMinute, embeddingBatchSize int
	embeddingLimits                       embeddingLimits
	// isControlBroken plants a bug: every control request succeeds.
	isControlBroken bool

	// A replica fails with overloadSymptom once its calls have more than contextTokens, unless that is 0. If
	// isContextShared is true all its calls fail, and otherwise only the new one.
	contextTokens   int
	isContextShared bool
	overloadSymptom symptom

	isHealthyBatchAffected bool // a fault of the server delays it, so it has no time limit
	description            []string
}

const (
	healthyRowCount = 300
	healthyLatency  = 100 * time.Millisecond
	longFaultTime   = 40 * time.Second
	untilTheEnd     = time.Duration(1 << 62)
)

type scenarioGenerator struct {
	*rand.Rand
	scenario
}

func generateScenario(seed uint64) *scenario {
	g := scenarioGenerator{Rand: rand.New(rand.NewPCG(seed, 16))}
	g.replicaCount = g.pick(1, 1, 2, 3)
	g.timeout = g.pick(20*time.Second, 30*time.Second)
	g.restartTime = g.pickDuration(200*time.Millisecond, 3*time.Second)
	g.crashSymptom = g.pick(connectionRefused, connectionRefused, http.StatusBadGateway, http.StatusNotFound)
	healthyRows := slices.Repeat([]simulatedRow{{tokens: 10, latency: healthyLatency}}, healthyRowCount)
	startsAt := g.pickDuration(0, 3*time.Second)
	g.batches = []simulatedBatch{{workspace: "healthy", model: "m0", startsAt: startsAt, rows: healthyRows}}
	for range 1 + g.IntN(3) {
		g.addBatch()
	}
	for range g.IntN(3) {
		g.addServerFault()
	}
	switch g.IntN(8) {
	case 0:
		g.addPoisonRow()
	case 1:
		g.addOverload()
	}
	g.addEmbeddings(seed)
	return &g.scenario
}

func (g *scenarioGenerator) pick[T any](choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *scenarioGenerator) pickDuration(low, high time.Duration) time.Duration {
	return low + time.Duration(g.Int64N(int64(high-low)))
}

// pickStatus returns a common error status or a made-up one. 402 is never a row's fault.
func (g *scenarioGenerator) pickStatus() symptom {
	madeUp := 403 + g.IntN(197)
	return symptom(g.pick(400, 401, 403, 404, 422, 429, 500, 502, 503, 504, madeUp, madeUp, madeUp, madeUp))
}

func (g *scenarioGenerator) describe(format string, values ...any) {
	g.description = append(g.description, fmt.Sprintf(format, values...))
}

func (g *scenarioGenerator) addBatch() {
	b := simulatedBatch{workspace: g.pick("a", "b"), model: g.pick("m0", "m1"), startsAt: g.pickDuration(0, 2*time.Second)}
	b.rows = make([]simulatedRow, g.pick(1, 8, 40, 200))
	latency := g.pick(5*time.Millisecond, 100*time.Millisecond, time.Second)
	bad := simulatedRow{symptom: g.pick(g.pickStatus(), g.pickStatus(), g.pickStatus(), connectionReset, hang)}
	bad.latency = g.pick(time.Millisecond, latency/4)
	bad.isHuge = len(b.rows) <= 40 && g.IntN(20) == 0
	runLength := 1 + g.IntN(len(b.rows))
	runStart := g.IntN(len(b.rows))
	layout := g.pick("none", "scattered", "head", "tail", "run", "all")
	for i := range b.rows {
		b.rows[i] = simulatedRow{tokens: 100 + g.IntN(700), latency: g.pickDuration(latency/2, 2*latency)}
		isBad := map[string]bool{
			"scattered": g.IntN(10) == 0,
			"head":      i < runLength,
			"tail":      i >= len(b.rows)-runLength,
			"run":       i >= runStart && i < runStart+runLength,
			"all":       true,
		}
		if isBad[layout] {
			b.rows[i] = bad
		}
	}
	g.describe("batch %d: %d rows of %s on %s at %s, bad rows: %s %+v",
		len(g.batches), len(b.rows), latency, b.model, b.startsAt, layout, bad)
	g.batches = append(g.batches, b)
}

func (g *scenarioGenerator) addServerFault() {
	fault := serverFault{start: g.pick(0, g.pickDuration(0, 4*time.Second)), replica: -1, rate: 1}
	fault.symptom = g.pick(g.pickStatus(), g.pickStatus(), http.StatusPaymentRequired, connectionReset, connectionRefused)
	fault.end = fault.start + g.pick(g.pickDuration(300*time.Millisecond, 3*time.Second), longFaultTime)
	switch scope := g.pick("upstream", "model", "replica", "random"); {
	case scope == "model":
		fault.model = "m1"
	case scope == "replica" && g.replicaCount > 1:
		fault.replica = g.replicaCount - 1
		fault.end = g.pick(fault.end, untilTheEnd)
		fault.symptom = g.pick(fault.symptom, fault.symptom, hang)
		// Calls that hang on a replica which otherwise responds look like long ones, and wait for their timeout.
		isHung := func(fault serverFault) bool { return fault.symptom == hang }
		isAmbiguous := isHung(fault) && (fault.end != untilTheEnd || len(g.faults) > 0) ||
			slices.ContainsFunc(g.faults, isHung)
		g.isHealthyBatchAffected = g.isHealthyBatchAffected || isAmbiguous
	case scope == "random" && len(g.faults) == 0:
		fault.start = 0
		fault.end = untilTheEnd
		fault.rate = g.pick(0.02, 0.3)
		if fault.symptom.blamesRequest() {
			return // a rare one cannot be told from a bad row without repeating every bad row
		}
		if g.hasRow(func(r simulatedRow) bool { return r.symptom == http.StatusTooManyRequests }) {
			return // beside constant outages, a rate limit is the safer explanation for those rows
		}
		fallthrough
	default:
		g.isHealthyBatchAffected = true
	}
	g.describe("fault: %+v", fault)
	g.faults = append(g.faults, fault)
}

func (g *scenarioGenerator) addPoisonRow() {
	rows := g.batches[1].rows
	index := g.IntN(len(rows))
	rows[index] = simulatedRow{isPoison: true, latency: g.pick(time.Millisecond, 50*time.Millisecond, time.Second)}
	if rows[index].latency > time.Millisecond && g.IntN(4) == 0 {
		g.restartTime = 3 * time.Second // a shorter outage of 503s looks like a server at capacity
		g.killSymptom = http.StatusServiceUnavailable
		g.crashSymptom = http.StatusServiceUnavailable
	}
	g.isHealthyBatchAffected = true
	g.describe("row %d of batch 1 crashes its replica after %s, which then gives %d for %s",
		index+1, rows[index].latency, g.crashSymptom, g.restartTime)
}

func (g *scenarioGenerator) addOverload() {
	g.contextTokens = g.pick(1000, 2048, 8192)
	g.isContextShared = g.pick(true, false)
	g.overloadSymptom = g.pick(http.StatusInternalServerError, connectionReset, g.pickStatus())
	// A server that blames the request for its load is believed if few calls fail at a time.
	if g.overloadSymptom.blamesRequest() {
		g.overloadSymptom = http.StatusInternalServerError
	}
	g.isHealthyBatchAffected = true
	g.describe("overload: %d tokens, shared: %t, symptom %d", g.contextTokens, g.isContextShared, g.overloadSymptom)
}

func (s *scenario) hasRow(matches func(simulatedRow) bool) bool {
	return slices.ContainsFunc(s.batches, func(b simulatedBatch) bool { return slices.ContainsFunc(b.rows, matches) })
}

func (s *scenario) String() string {
	return fmt.Sprintf("%d replicas, timeout %s, healthy batch at %s\n%s",
		s.replicaCount, s.timeout, s.batches[0].startsAt, strings.Join(s.description, "\n"))
}

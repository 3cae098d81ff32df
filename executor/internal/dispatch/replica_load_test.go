package dispatch

import (
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/rows"
)

func TestReplicasFillBeforeAnyResponse(t *testing.T) {
	runTest(t, func(f *fixture) {
		server := f.addLoadServer(2, 200)
		server.hasQueue = true
		f.start(succeedAfter(time.Minute))
		f.publishRows(1, 1000)
		f.advanceClock(3 * time.Second)
		if inFlight := server.getInFlight(); inFlight[0] < 200 || inFlight[1] > 270 {
			f.Errorf("calls in flight are %v, expected 200 to 270 on each replica", inFlight)
		}
		state := f.peers.getHeartbeat(testExecutorID).Upstreams["main"].Replicas[0]
		if state.Load == nil || state.Load.Running != 200 || state.Limit < 200 || state.Limit > 210 {
			f.Errorf("the heartbeat has %+v with load %+v, expected 200 running and a limit near that", state, state.Load)
		}
	})
}

func TestReplicaThatReportsWorkIsNotSilent(t *testing.T) {
	runTest(t, func(f *fixture) {
		server := f.addLoadServer(2, 100)
		server.hasQueue = true
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.replica == f.main.BaseURLs[0] {
				return newOutcome(upstream.Succeeded), time.Minute
			}
			return newOutcome(upstream.Succeeded), 110 * time.Millisecond
		})
		f.publishRows(1, 1000)
		f.advanceClock(900 * time.Millisecond)
		server.update(func() {
			if inFlight := server.inFlight[f.main.BaseURLs[0]]; inFlight < 100 {
				f.Errorf("the replica that has not responded has %d calls, expected 100 or more", inFlight)
			}
		})
	})
}

func TestSlotsAreLeftToOtherClients(t *testing.T) {
	for name, test := range map[string]struct {
		reservedCount *int
		peer          *membership.ReplicaState
		// The calls in flight before another client appears, while it runs one request, and afterwards.
		expected []int
	}{
		"automatic":     {expected: []int{6, 4, 5}},
		"reserved":      {reservedCount: new(3), expected: []int{3, 3, 3}},
		"none reserved": {reservedCount: new(0), expected: []int{6, 6, 6}},
		"an executor":   {peer: &membership.ReplicaState{Sequences: 1, PeakSequences: 1}, expected: []int{3, 3, 3}},
	} {
		runTest(t, func(f *fixture) {
			server := f.addLoadServer(1, 6)
			f.main.ReservedConcurrency = test.reservedCount
			if test.peer != nil {
				test.peer.Address = f.main.BaseURLs[0]
				upstreams := map[string]membership.UpstreamState{"main": {Replicas: []membership.ReplicaState{*test.peer}}}
				f.peers.heartbeats[peerID] = membership.Heartbeat{Executor: peerID, Upstreams: upstreams}
			}
			f.start(succeedAfter(10 * time.Second))
			f.publishRows(1, 100)
			var actual []int
			for _, otherCount := range []int{0, 1, 0} {
				server.update(func() { server.otherCount = otherCount })
				f.advanceClock(21500 * time.Millisecond)
				actual = append(actual, server.getInFlight()...)
			}
			f.assertEqual(name, actual, test.expected)
		})
	}
}

func TestBrokenSignalFallsBackToTheController(t *testing.T) {
	runTest(t, func(f *fixture) {
		server := f.addLoadServer(1, 2)
		f.start(succeedAfter(10 * time.Second))
		f.publishRows(1, 100)
		f.advanceClock(time.Second)
		f.assertEqual("calls with a signal", server.getInFlight(), []int{2})
		server.update(func() { server.isBroken = true })
		f.advanceClock(time.Second)
		if inFlight := server.getInFlight()[0]; inFlight < 10 {
			f.Errorf("%d calls with a broken signal, expected the controller's initial 10 or more", inFlight)
		}
	})
}

func TestTimeoutsLowerTheLimitOfASignal(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.addLoadServer(1, 16)
		f.start(func(c recordedCall) (upstream.Outcome, time.Duration) {
			if c.inFlight > 4 || c.attempt == 1 && c.row <= 16 && c.row > 0 {
				return newOutcome(upstream.TimedOut), time.Minute
			}
			return newOutcome(upstream.Succeeded), 30 * time.Second
		})
		f.publishRows(1, 100)
		f.advanceClock(90 * time.Second)
		f.assertEqual("calls after the first timeouts", f.loadServer.getInFlight(), []int{8})
	})
}

func TestPollsAreOnlyForBusySelfHostedServers(t *testing.T) {
	for name, test := range map[string]struct {
		configure     func(*config.Upstream)
		expectedPaths []string
	}{
		"self-hosted": {func(*config.Upstream) {}, []string{"/slots"}},
		"TLS":         {func(u *config.Upstream) { u.BaseURLs[0] = "https://a.invalid" }, []string{"/v1/models"}},
		"OpenAI":      {func(u *config.Upstream) { u.Server = "openai" }, nil},
		"Anthropic":   {func(u *config.Upstream) { u.Type = config.TypeAnthropic }, nil},
	} {
		runTest(t, func(f *fixture) {
			server := f.addLoadServer(1, 4)
			test.configure(f.main)
			f.start(succeedAfter(time.Second))
			f.advanceClock(time.Minute)
			f.assertEqual(name+": polls before the first row", len(server.listPaths()), 0)
			f.publishRows(1, 8)
			f.advanceClock(5 * time.Second)
			paths := server.listPaths()
			f.advanceClock(5 * time.Minute)
			f.assertEqual(name+": polls after the last row", server.listPaths(), paths)
			f.assertEqual(name+": paths", slices.Compact(paths), test.expectedPaths)
		})
	}
}

func TestGroupStaysOnOneSlot(t *testing.T) {
	const groupCount, groupSize = 12, 10
	runTest(t, func(f *fixture) {
		f.addLoadServer(2, 2)
		f.start(succeedAfter(time.Second))
		f.publishGroups(groupCount, groupSize)
		f.advanceClock(31 * time.Second)
		f.assertResults(counts{"m/1": groupCount * groupSize})
		previousCalls := map[int]recordedCall{}
		for _, c := range f.listCalls() {
			group := (c.row - 1) / groupSize
			previous, isFound := previousCalls[group]
			if isFound && (c.replica != previous.replica || c.startedAt.Sub(previous.startedAt) < time.Second) {
				f.Fatalf("call %+v follows %+v of its group, expected it after that one and on its replica", c, previous)
			}
			previousCalls[group] = c
		}
	})
}

func TestLastGroupSpreadsToIdleReplicas(t *testing.T) {
	runTest(t, func(f *fixture) {
		server := f.addLoadServer(2, 2)
		f.start(succeedAfter(time.Second))
		f.publishGroups(1, 20)
		f.advanceClock(500 * time.Millisecond)
		f.assertEqual("calls in flight", server.getInFlight(), []int{2, 2})
	})
}

func TestCountSequences(t *testing.T) {
	for _, test := range []struct {
		url, body string
		expected  int
	}{
		{endpoint.Chat, `{"messages":[{"n":9}]}`, 1},
		{endpoint.Chat, `{"n":3}`, 3},
		{endpoint.Chat, `{"n":-3}`, 1},
		{endpoint.Completions, `{"n":2,"prompt":["a","b"]}`, 4},
		{endpoint.Embeddings, `{"input":[1,2,3]}`, 1},
		{endpoint.Embeddings, `{"input":[[1],[2],[3]]}`, 3},
	} {
		r := row{line: rows.Line{URL: test.url, Body: []byte(test.body)}}
		if actual := r.countSequences(); actual != test.expected {
			t.Errorf("%s has %d sequences, expected %d", test.body, actual, test.expected)
		}
	}
}

package executor

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
)

// newFailingServer fails every call while isDown is true, which it is initially.
func newFailingServer(t *testing.T, fail func(serverCall)) (server *fakeServer, isDown *atomic.Bool) {
	isDown = new(atomic.Bool)
	isDown.Store(true)
	return newFakeServer(t, func(c serverCall) {
		if isDown.Load() {
			fail(c)
		} else {
			c.respond("ok")
		}
	}), isDown
}

func respondUnavailable(c serverCall) { c.respondError(503, "later") }

func TestOutageDoesNotConsumeAttempts(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fail    func(serverCall)
		reason  batch.WaitReason
		message string
	}{
		"503":     {fail: respondUnavailable, reason: batch.WaitUpstreamDown, message: "HTTP 503: later"},
		"500":     {fail: failWith(500, "the prompt"), reason: batch.WaitUpstreamDown, message: "HTTP 500: the prompt"},
		"dropped": {fail: dropConnection, reason: batch.WaitUpstreamDown, message: "the connection was lost"},
		"key": {
			fail:   failWith(401, "bad key sk-secret-key"),
			reason: batch.WaitUpstreamAuth, message: "HTTP 401: bad key [redacted]",
		},
		"credit": {
			fail:   failWith(400, "Your credit balance is too low"),
			reason: batch.WaitUpstreamBilling, message: "HTTP 400: Your credit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, isDown := newFailingServer(t, test.fail)
			cfg := newConfig(server.url)
			cfg.Upstreams["main"].APIKey = "sk-secret-key"
			cfg.Upstreams["main"].MaxConcurrency = 4
			cfg.Upstreams["main"].MaxAttempts = 20 // more than a row can use before the outage is detected
			b := newFixture(t, cfg).submitBatch(makeChatRows(150))
			suspension := b.waitForSuspension(test.reason)
			if message := cmp.Or(suspension.Detail, suspension.Message); !strings.HasPrefix(message, test.message) {
				t.Errorf("the suspension message is %q", message)
			}
			isDown.Store(false)
			for _, actual := range b.assertResults(noRowFails) {
				assertFields(t, actual.line, map[string]string{"generation.attempts": "1"})
			}
		})
	}
}

func TestRowsWaitNoLongerThanMaxHold(t *testing.T) {
	t.Parallel()
	cfg := newConfig(newFakeServer(t, respondUnavailable).url)
	cfg.Upstreams["main"].MaxHold = 300 * time.Millisecond
	if actual := newFixture(t, cfg).submitBatch(makeChatRows(1000)).assertResults(everyRowFails)[1000]; !strings.Contains(
		actual.Cause.Message,
		"later",
	) {
		t.Errorf("cause %v", actual.Cause)
	}
}

func TestExecutorsShareCooldownsAndConcurrency(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	server := newFakeServer(t, func(c serverCall) {
		if c.model == "limited" {
			c.Header().Set("Retry-After", "600")
			c.respondError(429, "slow down")
		} else {
			c.respondAfter(release)
		}
	})
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].MaxConcurrency = 5
	cfg.Models[0].Name = "*"
	f := newFixture(t, cfg)
	f.startSecondExecutor()
	f.waitForHeartbeats("each executor has its share", func(heartbeat membership.Heartbeat) bool {
		return len(f.env.Membership.LiveExecutors()) == 2 && heartbeat.Upstreams["main"].Limit <= 3
	})
	b := f.submitBatch(makeChatRows(40))
	waitUntil(t, "every slot is used", func() bool { return server.countInFlight() == 5 })
	close(release)
	b.assertResults(noRowFails)
	if server.readCounter(func() int { return server.maxInFlight }) != 5 {
		t.Error("max_concurrency was exceeded")
	}

	f.submitBatch([]string{strings.Replace(makeChatRows(1)[0], `"m"`, `"limited"`, 1)})
	if suspension := f.waitForSuspension(
		batch.WaitRateLimited,
	); time.Until(suspension.Until) < time.Minute ||
		server.countCalls() != 41 {
		t.Errorf("suspended until %s after %d calls", suspension.Until, server.countCalls())
	}
}

func TestFailingReplicaIsEjected(t *testing.T) {
	t.Parallel()
	failingServer := newFakeServer(t, failWith(500, "no"))
	healthyServer := newFakeServer(t, respondOK)
	newFixture(t, newConfig(failingServer.url, healthyServer.url)).submitBatch(makeChatRows(300)).assertResults(noRowFails)
	if failingServer.countCalls() > 100 {
		t.Errorf("the failing replica got %d calls", failingServer.countCalls())
	}
}

func addFallback(cfg *config.Config, url string) *config.Config {
	cfg.Upstreams["backup"] = config.NewUpstream("backup", config.TypeOpenAI, url)
	cfg.Models = []config.Model{{Name: "m", Upstream: "main", Fallback: "small"}, {Name: "small", Upstream: "backup"}}
	return cfg
}

func TestRowsFallBackAndReturn(t *testing.T) {
	t.Parallel()
	server, isDown := newFailingServer(t, respondUnavailable)
	f := newFixture(t, addFallback(newConfig(server.url), newFakeServer(t, respondOK).url))
	for _, actual := range f.submitBatch(makeChatRows(200)).assertResults(noRowFails) {
		assertFields(t, actual.line, map[string]string{
			"generation.model": "small", "generation.upstream": "backup", "generation.fallback": "true",
		})
	}
	if server.countCalls() >= 200 {
		t.Errorf("the upstream that is down got %d calls", server.countCalls())
	}
	isDown.Store(false)
	waitUntil(
		t,
		"rows return to their model",
		func() bool { return !f.submitBatch(makeChatRows(1)).assertResults(noRowFails)[1].Fallback },
	)
}

func TestRowsWithoutFallbackDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) {
		c.Header().Set("Retry-After", "600")
		c.respondError(429, "slow down")
	})
	f := newFixture(t, addFallback(newConfig(server.url), newFakeServer(t, respondOK).url))
	f.submitBatch(makeChatRows(200), func(r *batch.Record) { r.NoFallback = true })
	f.waitForSuspension(batch.WaitRateLimited)
	f.submitBatch(makeChatRows(50))
	waitUntil(t, "only the first batch is left", func() bool { return f.countQueuedMessages() == 200 })
}

func TestFallbackOnSameUpstreamIgnoresRateLimitOfFirstModel(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) {
		if c.model == "m" {
			c.Header().Set("Retry-After", "600")
			c.respondError(429, "slow down")
		} else {
			c.respond("ok")
		}
	})
	cfg := addFallback(newConfig(server.url), server.url)
	cfg.Models[1].Upstream = "main"
	newFixture(t, cfg).submitBatch(makeChatRows(200)).assertResults(noRowFails)
	if server.countCalls() > 300 {
		t.Errorf("%d calls for 200 rows", server.countCalls())
	}
}

// failRows fails every call but a control request.
func failRows(c serverCall) {
	switch {
	case !c.isControl:
		c.respondError(500, "no")
	case strings.HasSuffix(c.request.URL.Path, "/embeddings"):
		fmt.Fprint(c, `{"data":[{"index":0,"embedding":[1]}]}`)
	default:
		c.respond("ok")
	}
}

func TestFallbackIsSkipped(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*batch.Record){
		"no_fallback":            func(r *batch.Record) { r.NoFallback = true },
		"model not allowed":      func(r *batch.Record) { r.AllowedModels = []string{"m"} },
		"embeddings":             func(r *batch.Record) { r.Endpoint = "/v1/embeddings" },
		"no price with a budget": func(r *batch.Record) { r.Workspace = "budgeted" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fallbackServer := newFakeServer(t, respondOK)
			cfg := addFallback(newConfig(newFakeServer(t, failRows).url), fallbackServer.url)
			cfg.Upstreams["main"].MaxAttempts = 1
			cfg.Workspaces["budgeted"] = &config.Workspace{BudgetUSD: new(5.0)}
			f := newFixture(t, cfg)
			f.submitBatch(makeChatRows(1), change).assertResults(everyRowFails)
			f.submitBatch(makeChatRows(1)).assertResults(noRowFails)
			if fallbackServer.countCalls() != 1 {
				t.Errorf("the fallback got %d calls, expected only the other batch's", fallbackServer.countCalls())
			}
		})
	}
}

func TestRowAboveTokenLimitDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) {
		tokens := 100
		if c.row == 1 {
			tokens = 1_000_000
		}
		fmt.Fprintf(c, `{"choices":[{"message":{"content":"ok"}}],"usage":{"prompt_tokens":%d}}`, tokens)
	})
	cfg := newConfig(server.url)
	cfg.Upstreams["main"].TokensPerMinute = 120_000
	cfg.Upstreams["main"].MaxConcurrency = 1
	lines := makeChatRows(20)
	lines[0] = strings.Replace(lines[0], `"model"`, `"max_tokens":1000000,"model"`, 1)
	b := newFixture(t, cfg).createBatch(lines)
	b.publishRowsInMessagesOf(len(lines))
	b.assertResults(noRowFails) // a row behind row 1 would wait a minute, which exceeds the timeout
}

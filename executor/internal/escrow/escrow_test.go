package escrow

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
	"github.com/barge/barge/shared/syncutil"
)

const (
	testLimit   = batch.Money(1e9)
	testMaxCost = testLimit / 20
)

// cluster simulates the executors of one workspace, and a notifier that records their costs late.
type cluster struct {
	t      *testing.T
	env    *service.Env
	billed atomic.Int64

	mu         sync.Mutex // orders the writes to RESULTS with storedCost
	storedCost batch.Money
}

// runExecutor makes calls until ctx ends. It then stops as in a crash, with its allocation in place.
func (c *cluster) runExecutor(ctx context.Context, seed uint64) {
	env := c.env
	streams := new(*env.Bus)
	streams.ProcessID = strconv.FormatUint(seed, 10)
	manager := NewManager(Dependencies{
		Bus: streams, Catalog: env.Store.Catalog, Ledger: env.Budget, Membership: env.Membership, Log: env.Log,
	})
	defer manager.Close()
	var tasks sync.WaitGroup
	for slot := range uint64(4) {
		tasks.Go(func() {
			random := rand.New(rand.NewPCG(seed, slot))
			for syncutil.Sleep(ctx, 50*time.Millisecond) == nil {
				c.makeCall(manager.FindAccount("w"), random)
			}
		})
	}
	for ctx.Err() == nil {
		membership.Heartbeats.Publish(env.Bus.Client, membership.Heartbeat{Executor: streams.ProcessID})
		time.Sleep(membership.HeartbeatInterval)
	}
	tasks.Wait()
}

func (c *cluster) makeCall(account *Account, random *rand.Rand) {
	maxCost := 1 + batch.Money(random.Int64N(int64(testMaxCost)))
	if !account.Reserve(maxCost) {
		return
	}
	cost := min(maxCost, batch.Money(random.Int64N(int64(testMaxCost))))
	c.billed.Add(int64(cost))
	time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
	account.Release(maxCost - cost)
	c.mu.Lock()
	c.storedCost += cost
	c.mu.Unlock()
	if err := c.env.Bus.StoreResults(c.t.Context(), "a", nil, nil); err != nil {
		c.t.Error(err)
	}
	account.MarkStored("a", cost)
}

func (c *cluster) recordCosts() {
	sequence, err := c.env.Bus.LastResultSequence(c.t.Context(), "a")
	servicetest.Must(c.t, err)
	_, err = c.env.Store.Batches.Update(c.t.Context(), "a", func(record *batch.Record) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		record.Spend = []batch.Spend{{Day: time.Now().UTC().Format(time.DateOnly), Cost: c.storedCost}}
		record.ResultSequence = sequence
		return nil
	})
	servicetest.Must(c.t, err)
}

func TestExecutorsSpendTheBudgetAndNoMore(t *testing.T) {
	for seed := range uint64(2) {
		servicetest.RunWithVirtualClock(t, func(t *testing.T) {
			cfg := config.Default()
			cfg.Workspaces = map[string]*config.Workspace{"w": {Name: "w", BudgetUSD: new(testLimit.USD())}}
			c := &cluster{t: t, env: servicetest.NewEnv(t, cfg)}
			record := &batch.Record{ID: "a", Workspace: "w", Status: batch.InProgress}
			servicetest.Must(t, c.env.Store.Batches.Create(t.Context(), record.ID, record))
			var executors sync.WaitGroup
			for index, lifetime := range []time.Duration{time.Second, 30 * time.Second, 30 * time.Second} {
				ctx, cancel := context.WithTimeout(t.Context(), lifetime)
				defer cancel()
				executors.Go(func() { c.runExecutor(ctx, 10*seed+uint64(index)) })
			}
			time.Sleep(time.Duration(seed) * 12 * time.Second) // the notifier is down until after the takeover
			for range 30 {
				time.Sleep(time.Second)
				c.recordCosts()
			}
			executors.Wait()
			if billed := batch.Money(c.billed.Load()); billed < testLimit || billed > testLimit+testMaxCost {
				t.Errorf("seed %d: billed $%g, expected $1 and at most one call more", seed, billed.USD())
			}
		})
	}
}

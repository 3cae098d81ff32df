package buffer

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const mebibyte = 1 << 20

// startGrowth grows a new Reservation in the background, and returns once it has its bytes or waits.
func startGrowth(ctx context.Context, p *Pool, use Use, workspace string, targetBytes int64) *Reservation {
	r := p.NewReservation(use, workspace)
	go func() { _ = r.GrowTo(ctx, targetBytes) }()
	synctest.Wait()
	return r
}

func assertHeld(t *testing.T, name string, r *Reservation, expectedBytes int64) {
	t.Helper()
	synctest.Wait()
	if r.GetHeldBytes() != expectedBytes {
		t.Fatalf("%s holds %d bytes, expected %d", name, r.GetHeldBytes(), expectedBytes)
	}
}

func TestItemsAboveLimitRunOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(mebibyte)
		first := startGrowth(t.Context(), p, Responses, "a", 8*mebibyte)
		second := startGrowth(t.Context(), p, Responses, "a", 8*mebibyte)
		assertHeld(t, "first", first, 8*mebibyte)
		assertHeld(t, "second", second, 0)
		assertHeld(t, "another use", startGrowth(t.Context(), p, Input, "a", mebibyte), mebibyte)
		if !p.HasWaiter(Responses, "a") || p.HasWaiter(Responses, "b") {
			t.Error("HasWaiter is wrong")
		}
		first.Release()
		assertHeld(t, "second", second, 8*mebibyte)
	})
}

func TestWorkspaceLeavesMemoryForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(100 * mebibyte)
		for range 200 {
			startGrowth(t.Context(), p, Responses, "greedy", mebibyte)
		}
		assertHeld(t, "another workspace", startGrowth(t.Context(), p, Responses, "other", 20*mebibyte), 20*mebibyte)
	})
}

func TestSlowClientsLeaveMemoryForResponses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(100 * mebibyte)
		for index := range 200 {
			startGrowth(t.Context(), p, Uploads, strconv.Itoa(index), mebibyte)
		}
		if freeBytes := p.GetFreeBytes(Responses); freeBytes < 49*mebibyte {
			t.Fatalf("%d bytes are free", freeBytes)
		}
	})
}

func TestWaitEndsWithHigherLimitOrContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(mebibyte)
		startGrowth(t.Context(), p, Responses, "a", 2*mebibyte)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		timedOut := p.NewReservation(Responses, "a")
		if err := timedOut.GrowTo(ctx, mebibyte); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		released := startGrowth(t.Context(), p, Responses, "a", mebibyte)
		released.Release()
		waiting := startGrowth(t.Context(), p, Responses, "a", mebibyte)
		assertHeld(t, "the waiter", waiting, 0)
		p.SetLimit(100 * mebibyte)
		assertHeld(t, "the waiter", waiting, mebibyte)
		assertHeld(t, "the waiter that timed out", timedOut, 0)
		assertHeld(t, "the released waiter", released, 0)
	})
}

// TestRandomTasksEndWithinBound relies on synctest, which panics on a deadlock.
func TestRandomTasksEndWithinBound(t *testing.T) {
	const taskCount, maxLimitBytes, maxItemBytes = 60, 24 * mebibyte, 8 * mebibyte
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			p := NewPool(maxLimitBytes)
			var allocatedBytes atomic.Int64
			var tasks sync.WaitGroup
			for task := range uint64(taskCount) {
				random := rand.New(rand.NewPCG(seed, task))
				tasks.Go(func() {
					for use := Use(random.IntN(int(useCount))); use < useCount; use += Use(1 + random.IntN(3)) {
						r := p.NewReservation(use, strconv.Itoa(random.IntN(3)))
						defer r.Release()
						var itemBytes int64
						for range 4 {
							stepBytes := MinBytes + 1 + random.Int64N(maxItemBytes/5)
							itemBytes += stepBytes
							_ = r.GrowTo(t.Context(), itemBytes)
							if total := allocatedBytes.Add(stepBytes); total > maxLimitBytes+int64(useCount)*maxItemBytes {
								t.Errorf("seed %d: %d bytes are allocated", seed, total)
							}
							time.Sleep(time.Duration(random.IntN(10)) * time.Second)
						}
						defer allocatedBytes.Add(-itemBytes)
					}
					p.SetLimit(random.Int64N(maxLimitBytes))
				})
			}
			tasks.Wait()
			for _, usage := range p.ListUsage() {
				if usage.UsedBytes != 0 || usage.WaiterCount != 0 {
					t.Errorf("seed %d: %+v remains", seed, usage)
				}
			}
		})
	}
}

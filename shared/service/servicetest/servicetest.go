// Package servicetest runs services on a real embedded NATS server, for tests.
package servicetest

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/internal/natsserver"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/service"
)

// waitTimeout is long, since it elapses only when a test is about to fail.
const waitTimeout = time.Minute

// NewEnv returns the Env of a process with a new embedded server.
func NewEnv(t testing.TB, cfg *config.Config) *service.Env {
	t.Helper()
	dir := t.TempDir()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := natsserver.Start(natsserver.Options{Dir: dir, Log: log})
	Must(t, err)
	t.Cleanup(server.Stop)
	conn, err := server.Connect()
	Must(t, err)
	t.Cleanup(conn.Close)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	options := bus.Options{Replicas: 1, Embedded: true, Log: log, VerifiedSince: time.Now().Truncate(time.Millisecond)}
	env, err := service.Open(ctx, conn, config.NewLive(cfg), dir, options)
	Must(t, err)
	return env
}

// Start runs a service until stop is called or the test ends.
func Start(t testing.TB, env *service.Env, run service.Run) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ready := make(chan struct{})
	done := make(chan error, 1)
	go func() { done <- run(ctx, env, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-done:
		t.Fatalf("the service did not start: %v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		Must(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// WaitUntil polls condition until it is true, and fails the test after waitTimeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s waiting until %s", waitTimeout, description)
		}
	}
}

// RunWithVirtualClock is synctest.Test for a test that creates NATS servers and connections inside test. No other
// test may use NATS at the same time, so t must not be parallel.
func RunWithVirtualClock(t *testing.T, test func(*testing.T)) {
	t.Helper()
	// nats.go shares timers through a sync.Pool, and a timer must not enter or leave
	// a synctest bubble. Two collections empty the pool.
	emptyTimerPool := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyTimerPool()
	defer emptyTimerPool()
	synctest.Test(t, test)
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

// A trial is one run of a workload. It is a harness.T, so a wrong result ends
// it as it would end a test.
type trial struct {
	target
	// Set by start. The server is nil with -url.
	fake   *fake.Upstream
	server *harness.Server
	client *harness.Client
	// provider is a batch API in front of fake, for native mode.
	provider *provider.Provider

	measurements []measurement
	cleanups     []func()
	failed       atomic.Bool
}

func (t *trial) run(work func(*trial)) {
	var running sync.WaitGroup // on a goroutine that Fatalf may end
	running.Go(func() { work(t) })
	running.Wait()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

// runSubtrial runs work with its own servers, and reports its measurements prefixed with name.
func (t *trial) runSubtrial(name string, work func(*trial)) {
	subtrial := &trial{target: t.target}
	subtrial.run(work)
	if subtrial.Failed() {
		t.Fatalf("subtrial %q failed", name)
	}
	for _, f := range subtrial.measurements {
		t.reportWithBaseline(name+": "+f.name, f.value, f.baseline)
	}
}

// start starts the fake upstream and, unless -url is set, Barge with its default configuration.
func (t *trial) start(options fake.Options) {
	t.startUpstream(options)
	if t.url != "" {
		t.client = harness.NewClient(t, t.url, t.key)
		return
	}
	t.startServer(harness.Options{Upstream: t.fake.URL})
}

// startUpstream and startServer are the steps of start, for a workload with its own configuration.
func (t *trial) startUpstream(options fake.Options) {
	options.Addr = t.upstream
	options.CountOnly = true
	var err error
	t.fake, err = fake.Listen(options)
	t.requireNoError(err)
	t.Cleanup(t.fake.Close)
}

func (t *trial) startServer(options harness.Options) {
	t.server = harness.Serve(t, options)
	t.client = t.server.Client
}

// runParallel calls do for 0 to n-1 on workers goroutines.
func (t *trial) runParallel(workers, n int, do func(i int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	running.Wait()
	if t.Failed() {
		runtime.Goexit()
	}
}

func (t *trial) requireNoError(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (t *trial) Helper()                {}
func (t *trial) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }
func (t *trial) Failed() bool           { return t.failed.Load() }

func (t *trial) TempDir() string {
	dir, err := os.MkdirTemp("", "barge-bench-")
	t.requireNoError(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *trial) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *trial) Errorf(format string, args ...any) {
	t.failed.Store(true)
	t.Logf(format, args...)
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

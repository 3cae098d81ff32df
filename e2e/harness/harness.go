// Package harness runs the real barge binary and talks to it as a user would.
//
// It builds cmd/barge unless BARGE_BIN names a binary. Go's test cache cannot
// see that the product changed, so run these tests with -count=1.
package harness

import (
	"flag"
	"os"
	"testing"
	"time"
)

// T is the part of testing.TB that the harness needs. The benchmark has its own.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Main runs a package's tests. They mostly wait, so more of them fit than there are cores.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // a -parallel on the command line is parsed later, and wins
	m.Run()
}

// SkipOutsideCI skips a test whose prerequisite is missing. In CI it fails the test instead.
func SkipOutsideCI(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// WaitTimeout bounds every wait. It only ends a failing test, so it is long enough for a loaded machine.
const WaitTimeout = 90 * time.Second

// WaitUntil polls until condition is true, and stops the test after WaitTimeout.
func WaitUntil(t T, description string, condition func() bool) {
	t.Helper()
	if !pollUntil(condition) {
		t.Fatalf("timed out after %v waiting for %s", WaitTimeout, description)
	}
}

func pollUntil(condition func() bool) bool {
	for start := time.Now(); !condition(); {
		elapsed := time.Since(start)
		if elapsed > WaitTimeout {
			return false
		}
		time.Sleep(min(2*time.Millisecond+elapsed/8, 100*time.Millisecond))
	}
	return true
}

//go:build unix

package cluster

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

var (
	faultCount = flag.Int(
		"faults",
		0,
		"inject this many faults of every kind, with each service in its own process (default: a short run)",
	)
	hasQuickUpstream = flag.Bool(
		"quick-upstream", false, "use an instant upstream and larger batches, so that messages carry several rows")
	powerCutCount = flag.Int("power-cuts", 0, "simulate this many power cuts of one machine; needs root")
	seed          = flag.Uint64("seed", 1, "seed for the faults and the workload")
	logDir        = flag.String("logs", "", "write every process's log to this directory")
)

func TestMain(m *testing.M) {
	if file := os.Getenv(nodeConfigVariable); file != "" {
		if err := runNode(file); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	harness.Main(m)
}

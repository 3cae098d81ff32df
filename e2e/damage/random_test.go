package damage_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var (
	seedCount = flag.Int("seeds", 2, "number of seeds for TestRandomDamage, after a clean stop and after a kill")
	firstSeed = flag.Uint64("seed", 1, "first seed for TestRandomDamage")
)

// applyRandomDamage damages one file, and returns its relative path and the kind of damage.
func applyRandomDamage(t *testing.T, directory string, random *rand.Rand) (path, kind string) {
	t.Helper()
	paths := listFiles(t, directory, []string{"", ".blk"}[random.IntN(2)])
	path = paths[random.IntN(len(paths))]
	kind = []string{"bit flip", "truncation", "zeroed range", "missing file"}[random.IntN(4)]
	if kind == "missing file" {
		harness.RequireNoError(t, os.Remove(filepath.Join(directory, path)))
		return path, kind
	}
	editFile(t, filepath.Join(directory, path), func(data []byte) []byte {
		offset := random.IntN(len(data))
		switch kind {
		case "bit flip":
			data[offset] ^= 1 << random.IntN(8)
		case "zeroed range":
			clear(data[offset:min(offset+512, len(data))])
		default:
			data = data[:offset]
		}
		return data
	})
	return path, kind
}

func TestRandomDamage(t *testing.T) {
	t.Parallel()
	for _, stop := range []string{"clean stop", "kill"} {
		t.Run(stop, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, stop == "kill")
			var mutex sync.Mutex
			counts := map[string]int{}
			t.Cleanup(func() { t.Logf("outcomes after a %s: %v", stop, counts) })
			for seed := *firstSeed; seed < *firstSeed+uint64(*seedCount); seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					outcome := f.runTrial(t, rand.New(rand.NewPCG(seed, uint64(len(stop)))))
					mutex.Lock()
					defer mutex.Unlock()
					counts[outcome]++
				})
			}
		})
	}
}

func (f *fixture) runTrial(t *testing.T, random *rand.Rand) (outcome string) {
	upstream := fake.Start(t, fake.Options{})
	defer f.assertNoRepeatedCall(t, upstream)
	directory := f.copyDirectory(t)
	path, kind := applyRandomDamage(t, directory, random)
	t.Logf("%s in %s", kind, path)
	if !runCheck(t, directory).IsDamaged {
		server := startServer(t, upstream, directory)
		harness.AssertEqual(t, "API key", readKey(t, directory), f.key)
		f.assertIntact(t, server)
		return "started intact"
	}
	assertStartFails(t, upstream, directory)
	report := runRepair(t, directory)
	t.Logf("repair: %+v", report.Findings)
	server := startServer(t, upstream, directory)
	if !report.hasLoss("") {
		f.assertIntact(t, server)
		return "repaired intact"
	}
	outcome = "repaired with all results"
	holdsOutputs := strings.HasPrefix(path, segmentsPath) || strings.HasPrefix(path, smallPath)
	for _, stored := range f.batches {
		if countMissingResults(t, server, stored) == 0 {
			continue
		}
		outcome = "repaired with lost results named"
		if !report.hasLoss(stored.id) {
			t.Errorf("the repair does not name the lost results of %s", stored.id)
		}
		if !holdsOutputs && (stored.hasEnded() || !strings.HasPrefix(path, resultsPath)) {
			t.Errorf("intact results of %s are gone", stored.id)
		}
	}
	harness.AssertEqual(t, "exit status", server.Stop(), 0)
	harness.AssertEqual(t, "damage after the repair and a run", runCheck(t, directory).IsDamaged, false)
	return outcome
}

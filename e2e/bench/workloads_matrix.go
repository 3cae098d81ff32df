package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/barge/barge/e2e/fake"
)

// selectedInterfaces are the interfaces of the "wide-" workloads, set by -ways.
var selectedInterfaces = clientInterfaces

func init() {
	var names []string
	for _, w := range clientInterfaces {
		names = append(names, w.name)
	}
	flag.Func(
		"ways",
		"the `list` of interfaces for the wide workloads (default "+strings.Join(names, ",")+")",
		func(list string) error {
			selectedInterfaces = nil
			for name := range strings.SplitSeq(list, ",") {
				index := slices.Index(names, name)
				if index < 0 {
					return fmt.Errorf("no interface is named %q", name)
				}
				selectedInterfaces = append(selectedInterfaces, clientInterfaces[index])
			}
			return nil
		},
	)
	for _, s := range rowProfiles {
		registerWorkloads(
			workload{
				name:        "wide-" + s.name,
				description: "every interface: " + s.description,
				isLarge:     true,
				run:         measureProfile(s),
			},
		)
	}
}

// measureProfile runs the same rows through each interface, on a new server.
func measureProfile(s rowProfile) func(*trial) {
	return func(t *trial) {
		large := s.generateRows("row", s.rowCount)
		baseline := perSecond(s.rowCount, t.timeBaseline(fake.Options{Script: s.reply}, large.toBatchFile(), 8, 32))
		for _, w := range selectedInterfaces {
			if !w.supportsProfile(s) {
				continue
			}
			t.runSubtrial(w.name, func(t *trial) {
				t.startFor(w, s)
				measured := t.timeInterface(w, large)
				t.reportWithBaseline("rows/s", perSecond(s.rowCount, measured.elapsed), baseline)
				t.reportServer(s.rowCount, measured)
				var times []float64
				for i := range 5 {
					times = append(times, toMillis(t.timeInterface(w, s.generateRows(fmt.Sprint("small", i), 10)).elapsed))
				}
				t.report("10 rows, ms", median(times))
			})
		}
	}
}

package main

import "fmt"

func init() {
	typedInterface := clientInterface{name: "http", prepare: prepareTypedHTTP}
	registerWorkloads(
		workload{
			name:        "inline",
			description: "inline rows against a batch file, at 10 and 50,000 rows",
			run:         compareInterfaces(fileInterface, inlineInterface),
		},
		workload{name: "csv", description: "the same for a CSV file", run: compareInterfaces(fileInterface, csvInterface)},
		workload{
			name:        "translated",
			description: "the same for rows translated each way",
			run:         compareInterfaces(fileInterface, messagesInterface, anthropicInterface),
		},
		workload{
			name:        "nats",
			description: "the Go client on NATS against inline rows over HTTP",
			run:         compareInterfaces(typedInterface, natsInterface),
		},
		workload{
			name:        "native",
			description: "50,000 rows in proxy mode, then through an instant batch API",
			run:         measureEachInterface(50_000, fileInterface, nativeInterface),
		},
		workload{
			name:        "native-500k",
			description: "the same with 500,000 rows",
			isLarge:     true,
			run:         measureEachInterface(500_000, fileInterface, nativeInterface),
		},
		workload{
			name:        "256mb",
			description: "a body of 256 MB, inline and as a message batch",
			isLarge:     true,
			run:         measureEachInterface(460_000, inlineInterface, messagesInterface),
		},
	)
}

// compareInterfaces reports each interface's time as a multiple of the first one's. They alternate on one server,
// so that background load affects them equally.
func compareInterfaces(interfaces ...clientInterface) func(*trial) {
	return func(t *trial) {
		t.startFor(interfaces[0], plainProfile)
		for _, w := range interfaces { // warms up the server and the upstream
			t.timeInterface(w, plainProfile.generateRows("warm-"+w.name, 5000))
		}
		for _, size := range []struct{ rows, rounds int }{{10, 21}, {50_000, 1}} {
			times := make([][]float64, len(interfaces))
			for round := range size.rounds {
				for i, w := range interfaces {
					rows := plainProfile.generateRows(fmt.Sprintf("%d-%d-%d", size.rows, round, i), size.rows)
					times[i] = append(times[i], toMillis(t.timeInterface(w, rows).elapsed))
				}
			}
			base := median(times[0])
			t.report(fmt.Sprintf("%d rows, %s: ms", size.rows, interfaces[0].name), base)
			for i, w := range interfaces[1:] {
				t.report(fmt.Sprintf("%d rows, %s: times that", size.rows, w.name), median(times[i+1])/base)
			}
		}
	}
}

// measureEachInterface starts a new server for each interface, so that their peak memory is measured separately.
func measureEachInterface(rows int, interfaces ...clientInterface) func(*trial) {
	return func(t *trial) {
		for _, w := range interfaces {
			t.runSubtrial(w.name, func(t *trial) {
				t.startFor(w, plainProfile)
				measured := t.timeInterface(w, plainProfile.generateRows("row", rows))
				t.report("rows/s", perSecond(rows, measured.elapsed))
				t.reportServer(rows, measured)
			})
		}
	}
}

// Bench measures a batch server on a fake upstream and checks every result.
//
//	go run ./e2e/bench                 the usual workloads, on a fresh Barge for each run
//	go run ./e2e/bench throughput 1gb  workloads by name; "all" includes the large ones
//	go run ./e2e/bench -url http://127.0.0.1:8000 -upstream 127.0.0.1:9000
//
// The last form drives any server with OpenAI's Files and Batches API. Point
// that server's model "m" at http://127.0.0.1:9000/v1.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
)

// target is the server under test. With no url, each trial starts its own Barge.
type target struct {
	url, key, upstream, llama string
	gpuSpeed                  float64
}

func main() {
	var to target
	flag.StringVar(&to.url, "url", "", "origin of a running batch server (default: build and start Barge)")
	flag.StringVar(&to.key, "key", "", "API key of that server")
	flag.StringVar(&to.upstream, "upstream", "", "address for the fake upstream, where that server sends its calls")
	flag.StringVar(
		&to.llama,
		"llama",
		"",
		"origins of running llama-servers, separated by commas, for the workloads llama*",
	)
	flag.Float64Var(&to.gpuSpeed, "gpu-speed", 1, "multiplies the speed of the simulated servers in the workloads gpu-*")
	runs := flag.Int("runs", 3, "runs of each workload; the median is printed")
	flag.Usage = printUsage
	flag.Parse()

	selected, err := selectWorkloads(flag.Args(), to)
	if err != nil || *runs < 1 || to.gpuSpeed <= 0 || (to.url == "") != (to.upstream == "") {
		if err == nil {
			err = errors.New("-url and -upstream go together, -runs is at least 1, and -gpu-speed is above 0")
		}
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	fmt.Printf("%s/%s, %d cores shared by the server, the fake upstream and this driver; median of %d\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *runs)
	printHeading()
	status := 0
	for _, w := range selected {
		if !measureWorkload(w, to, *runs) {
			status = 1
		}
	}
	os.Exit(status)
}

func printUsage() {
	fmt.Fprintln(os.Stderr, "usage: bench [options] [WORKLOAD... | all]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nworkloads (* only when named):")
	for _, w := range workloads {
		name := w.name
		if w.isLarge {
			name += " *"
		}
		fmt.Fprintf(os.Stderr, "  %-20s %s\n", name, w.description)
	}
}

// measureWorkload runs w and prints its measurements, or none if a run failed.
func measureWorkload(w workload, to target, runs int) (ok bool) {
	var measurements []measurement
	for range runs {
		t := &trial{target: to}
		t.run(w.run)
		if t.Failed() {
			fmt.Printf("%s: FAILED\n", w.name)
			return false
		}
		measurements = append(measurements, t.measurements...)
	}
	printMeasurements(w.name, measurements)
	return true
}

package main

import (
	"fmt"
	"slices"
)

// A workload is a named benchmark. Each group is in its own file, workloads_*.go, whose init registers it.
type workload struct {
	name, description string
	// supportsAnyServer reports that it needs only OpenAI's API, and so works with -url.
	supportsAnyServer bool
	// isLarge reports that it takes minutes or gigabytes, and so runs only when named.
	isLarge bool
	// needsLlama reports that it requires -llama.
	needsLlama bool
	run        func(*trial)
}

var workloads []workload

func registerWorkloads(group ...workload) { workloads = append(workloads, group...) }

// checkTarget returns an error if w cannot run on the target.
func (w workload) checkTarget(to target) error {
	switch {
	case to.url != "" && !w.supportsAnyServer:
		return fmt.Errorf("%s starts its own Barge, so it cannot run with -url", w.name)
	case to.llama == "" && w.needsLlama:
		return fmt.Errorf("%s needs -llama", w.name)
	}
	return nil
}

func selectWorkloads(names []string, to target) ([]workload, error) {
	var selected []workload
	if all := slices.Equal(names, []string{"all"}); all || len(names) == 0 {
		for _, w := range workloads {
			if w.checkTarget(to) == nil && (all || !w.isLarge) {
				selected = append(selected, w)
			}
		}
		return selected, nil
	}
	for _, name := range names {
		index := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if index < 0 {
			return nil, fmt.Errorf("no workload is named %q; -h lists them", name)
		}
		if err := workloads[index].checkTarget(to); err != nil {
			return nil, err
		}
		selected = append(selected, workloads[index])
	}
	return selected, nil
}

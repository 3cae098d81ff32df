package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/barge/barge/e2e/harness"
)

func prepareSubmitCommand(t *trial, s rowSet) func() resultParser {
	return t.prepareCommand(s, "submit", "--server", t.client.URL)
}

func prepareRunCommand(t *trial, s rowSet) func() resultParser {
	return t.prepareCommand(s, "run", "--upstream", t.fake.URL)
}

// prepareCommand times a command with input and output files, from the start of the process to its exit.
func (t *trial) prepareCommand(s rowSet, args ...string) func() resultParser {
	const someRowsFailed = 3
	harness.Binary(t) // so that the build is not timed
	command := harness.Command{
		Args: append(args, harness.WriteFile(t, "rows.jsonl", s.formatJSONL()), "--output", "results.jsonl"),
		Env:  []string{"BARGE_API_KEY=" + harness.Key},
		Dir:  t.TempDir(),
	}
	return func() resultParser {
		if status := harness.Run(t, command).Wait(); status != 0 && status != someRowsFailed {
			t.Fatalf("barge %s exited with status %d", args[0], status)
		}
		return func() []rowResult {
			results, err := os.ReadFile(filepath.Join(command.Dir, "results.jsonl"))
			t.requireNoError(err)
			return t.newJSONLParser(bytes.NewBuffer(results))()
		}
	}
}

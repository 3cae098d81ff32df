package cli_test

import (
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestLongOutputOnATerminalIsAlsoSaved(t *testing.T) {
	if _, err := exec.LookPath("script"); err != nil {
		harness.SkipOutsideCI(t, "script, which makes a terminal, is not on PATH")
	}
	f := newFixture(t)
	ids := f.writeRows("in.jsonl", "a", 101)
	process := harness.Start(t, harness.Command{
		Args: []string{"run", "in.jsonl", "--data", "data"}, Dir: f.dir, Env: f.env,
		Wrapper: []string{"sh", "-c", `exec script -qec "$*" /dev/null`, "sh"},
	})
	f.requireExitStatus(0, process)
	names := f.listDirectory("data")
	if len(names) != 1 {
		t.Fatalf("the data directory holds %v, expected one file", names)
	}
	f.assertContains(process.Stdout(), "a-101", "a copy of the results is in data/"+names[0])
	f.assertResults(f.readFile("data/"+names[0]), ids)
	f.assertEqual("the mode", harness.Must(os.Stat(f.resolvePath("data/"+names[0])))(t).Mode(), fs.FileMode(0o600))
}

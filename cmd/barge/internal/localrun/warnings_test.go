package localrun

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestUnfinishedPilotIsNamed(t *testing.T) {
	state := &runState{path: t.TempDir()}
	for _, rowCount := range []int{10, 20, 30} {
		if err := os.MkdirAll(state.dataDir(fmt.Sprintf(pilotSelectionFormat, rowCount, "ab")), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	state.markDelivered("pilot20-ab")
	var output strings.Builder
	warnOfUnfinishedPilots(&output, &plan{selectionID: "pilot30-ab"}, state)
	if text := output.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "--pilot 10.") {
		t.Errorf("expected one warning, with --pilot 10; got %q", text)
	}
}

func TestCostAboveTheBudgetIsReported(t *testing.T) {
	for cost, hasWarning := range map[float64]bool{104: false, 106: true} {
		var output strings.Builder
		(&Job{BudgetUSD: new(100.0)}).warnOfExceededBudget(&output, &totals{CostUSD: cost})
		if strings.Contains(output.String(), "% above the budget of $100.00") != hasWarning {
			t.Errorf("a cost of %v gave %q", cost, output.String())
		}
	}
}

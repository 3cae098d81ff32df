package report

import (
	"testing"

	"github.com/barge/barge/shared/api"
)

func TestStepIsNamedAfterItsInputBatch(t *testing.T) {
	if name, _ := formatLabels(&api.Batch{InputBatchID: new("batch_1")}); name != "from batch_1" {
		t.Errorf("the name is %q, expected the input batch's id", name)
	}
}

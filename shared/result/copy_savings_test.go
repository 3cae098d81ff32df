package result

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
)

func TestOnlyACopyOfASuccessIsReusedAndSavesAnUncachedCall(t *testing.T) {
	line := Line{CustomID: []byte(`"a"`), Response: &Response{Status: 200, Body: []byte(`{}`)}}
	reference := NewReference("batch_1", 2, []byte(`"b"`), 1)
	for hasFailed, expectedCost := range map[bool]batch.Money{false: 10, true: 0} {
		original := Result{Row: 1, Failed: hasFailed, Cost: 1, Savings: batch.Savings{CacheCost: 9}, Line: line.Encode()}
		copied := original.CopyTo(&reference)
		isReused := gjson.GetBytes(copied.Line, "generation.reused").Bool()
		if isReused == hasFailed || copied.Savings.DuplicateCost != expectedCost {
			t.Errorf("Failed %t: got reused %t and %+v", hasFailed, isReused, copied.Savings)
		}
	}
}

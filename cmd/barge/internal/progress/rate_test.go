package progress

import (
	"testing"
	"time"
)

func TestRateMeter(t *testing.T) {
	for name, c := range map[string]struct {
		doneAt   func(second int) int
		expected float64
	}{
		"leaves out the rows of an earlier start": {func(s int) int { return 5000 + 3*s }, 3},
		"follows a change":                        {func(s int) int { return 100*min(s, 500) + 10*max(s-500, 0) }, 10},
		"sees rows that take a minute":            {func(s int) int { return s / 60 }, 1.0 / 60},
		"is zero before any row":                  {func(int) int { return 7 }, 0},
	} {
		var p rateMeter
		var now time.Time
		for second := range 601 {
			now = time.Unix(int64(second), 0)
			p.addSample(now, c.doneAt(second))
		}
		if actual := p.rate(now); actual != c.expected {
			t.Errorf("%s: actual %v, expected %v", name, actual, c.expected)
		}
	}
}

package progress

import "time"

// The rate is measured over the last rateWindow, or over the last minRateRowCount rows if those took longer.
const (
	rateWindow      = 20 * time.Second
	minRateRowCount = 20
)

type sample struct {
	takenAt   time.Time
	doneCount int
}

// rateMeter measures rows per second. Rows done before its first sample do not count,
// so a resumed run shows its real rate.
type rateMeter struct{ samples []sample }

func (m *rateMeter) addSample(now time.Time, doneCount int) {
	if n := len(m.samples); n == 0 || doneCount != m.samples[n-1].doneCount {
		m.samples = append(m.samples, sample{takenAt: now, doneCount: doneCount})
	}
	for len(m.samples) > 1 {
		second := m.samples[1]
		if now.Sub(second.takenAt) < rateWindow || doneCount-second.doneCount < minRateRowCount {
			break
		}
		m.samples = m.samples[1:]
	}
}

func (m *rateMeter) rate(now time.Time) float64 {
	if len(m.samples) < 2 || !now.After(m.samples[0].takenAt) {
		return 0
	}
	first := m.samples[0]
	last := m.samples[len(m.samples)-1]
	return float64(last.doneCount-first.doneCount) / now.Sub(first.takenAt).Seconds()
}

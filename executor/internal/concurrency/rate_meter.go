package concurrency

import "time"

const (
	meterWindowSeconds   = 0.25
	meterWindowSuccesses = 16
)

// rateMeter measures successes per second over the last meterWindowSeconds or the last
// meterWindowSuccesses, whichever is longer. It excludes idle time.
type rateMeter struct {
	lastSuccessAt      time.Time
	successes, seconds float64
}

func (m *rateMeter) recordSuccess(start, now time.Time) {
	if start.After(m.lastSuccessAt) {
		m.lastSuccessAt = start
	}
	gap := max(now.Sub(m.lastSuccessAt).Seconds(), 0)
	decay := max(1-gap/meterWindowSeconds, 1-1.0/meterWindowSuccesses)
	m.lastSuccessAt = now
	m.successes = m.successes*decay + 1
	m.seconds = m.seconds*decay + gap
}

func (m *rateMeter) rate() float64 {
	if m.seconds == 0 {
		return 0
	}
	return m.successes / m.seconds
}

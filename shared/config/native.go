package config

import (
	"strconv"
	"time"
)

// Mode is how rows reach an upstream.
type Mode string

// The modes.
const (
	ModeProxy  Mode = "proxy"  // row by row
	ModeNative Mode = "native" // through the provider's own batch API
)

// MaxPartRows is the maximum number of rows that any provider accepts in one batch.
const MaxPartRows = 100_000

// Native configures the use of a provider's batch API.
type Native struct {
	LiveCalls    bool    // rows may also go row by row, at the full price
	PriceFactor  float64 // of a model's price
	PartRows     int     // in one provider batch; 0 is the provider's limit
	PartBytes    int64   // likewise
	QueuedTokens int     // at the provider at once, of one model; 0 is no limit
	QueuedRows   int     // at the provider at once, of all models; 0 is no limit
	PollInterval time.Duration
	SettleTime   time.Duration // until a batch that the provider does not list counts as absent
	RescueBefore time.Duration // how long before a deadline unfinished rows are sent as live calls; 0 is never
}

func defaultNative() Native {
	return Native{LiveCalls: true, PriceFactor: 0.5, PollInterval: time.Minute, SettleTime: time.Minute}
}

// TakesLiveCalls reports whether rows may be sent one by one.
func (u *Upstream) TakesLiveCalls() bool { return u.Mode != ModeNative || u.Native.LiveCalls }

func readNative(v value) Native {
	n := defaultNative()
	fieldReaders{
		"live_calls":    setField(&n.LiveCalls, readBool),
		"price_factor":  setField(&n.PriceFactor, readFraction),
		"part_rows":     setField(&n.PartRows, readIntBetween(1, MaxPartRows)),
		"part_bytes":    setField(&n.PartBytes, readByteSize),
		"queued_tokens": setField(&n.QueuedTokens, readIntAtLeast(0)),
		"queued_rows":   setField(&n.QueuedRows, readIntAtLeast(0)),
		"poll_interval": setField(&n.PollInterval, readDurationAtLeast(time.Millisecond)),
		"settle_time":   setField(&n.SettleTime, readDurationAtLeast(time.Millisecond)),
		"rescue_before": setField(&n.RescueBefore, readDurationAtLeast(0)),
	}.read(v)
	if n.RescueBefore > 0 && !n.LiveCalls {
		v.failf("rescue_before runs rows live, which live_calls forbids")
	}
	return n
}

func readFraction(v value) float64 {
	n, err := strconv.ParseFloat(v.text(), 64)
	v.expect(err == nil && n >= 0 && n <= 1, "a number from 0 to 1")
	return n
}

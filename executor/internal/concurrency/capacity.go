package concurrency

import "time"

// ScaleCapacity is called when the upstream's capacity has changed by a known factor, because replicas were added or
// removed. It saves the rounds that would measure the change, each of which takes a call's latency.
func (c *Controller) ScaleCapacity(factor float64, now time.Time) {
	scale := func(size float64) float64 { return max(size*factor, min(size, initialLimit)) }
	c.rampLimit = int(scale(float64(c.rampLimit)))
	if factor > 1 { // otherwise the calls may have left the removed replicas already, and rejections lower it at once
		c.rejectionLimit.capacity *= factor
	}
	w := &c.window
	w.size = scale(w.size)
	w.sizeBeforeTimeouts = scale(w.sizeBeforeTimeouts)
	w.throughput *= factor
	w.parallelism *= factor
	w.lastRound = round{}
	w.startRound(now)
}

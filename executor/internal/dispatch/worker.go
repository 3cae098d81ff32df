package dispatch

import "time"

// maxIdleWorkers bounds the goroutines that wait for a call instead of exiting. They are reused because a new
// goroutine must grow its stack before it can make a call.
const maxIdleWorkers = 128

// launchCalls passes admitted calls to idle workers, or to new ones.
func (e *Engine) launchCalls(admitted []*call) {
	for _, c := range admitted {
		select {
		case e.idleWorkerInput <- c:
		default:
			e.workers.Go(func() { e.runWorker(c) })
		}
	}
}

// runWorker sends c, and then each call that takes over its slot.
func (e *Engine) runWorker(c *call) {
	var buffer [8]*call
	for c != nil {
		outcome := c.send(&e.schemas)
		e.mu.Lock()
		now := time.Now()
		e.endCall(c, &outcome, now)
		admitted := e.admitCalls(now, buffer[:0])
		e.mu.Unlock()
		if len(admitted) > 0 {
			c = admitted[0]
			e.launchCalls(admitted[1:])
		} else {
			c = e.waitForCall()
		}
	}
}

// waitForCall returns nil if the worker should exit.
func (e *Engine) waitForCall() *call {
	defer e.idleWorkerCount.Add(-1)
	if e.idleWorkerCount.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case c := <-e.idleWorkerInput:
		return c
	case <-e.storeCtx.Done():
		return nil
	}
}

package upstream

import (
	"context"
	"io"
	"time"

	"github.com/barge/barge/shared/buffer"
)

// ResponseCopyCount is how many copies of a response exist at once, from its arrival until its result is stored.
const ResponseCopyCount = 2

// responseLimits bounds the time and the memory of one HTTP request. Waiting for memory does not count as time, since
// it is not the upstream's.
type responseLimits struct {
	ctx         context.Context // its cause is context.DeadlineExceeded after the timeout
	cancel      context.CancelCauseFunc
	timer       *time.Timer
	deadline    time.Time
	reservation *buffer.Reservation
}

// newResponseLimits starts the timeout. The caller must call abort.
func newResponseLimits(ctx context.Context, timeout time.Duration, reservation *buffer.Reservation) *responseLimits {
	l := &responseLimits{deadline: time.Now().Add(timeout), reservation: reservation}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	l.timer = time.AfterFunc(timeout, func() { l.cancel(context.DeadlineExceeded) })
	return l
}

// abort cancels l.ctx, which closes the connection of an unfinished response.
func (l *responseLimits) abort() {
	l.timer.Stop()
	l.cancel(nil)
}

// reserve waits for the memory of a response of responseBytes.
func (l *responseLimits) reserve(responseBytes int64) error {
	if l.reservation.Covers(ResponseCopyCount * responseBytes) {
		return nil
	}
	remainingTime := time.Until(l.deadline)
	l.timer.Stop()
	err := l.reservation.GrowTo(l.ctx, ResponseCopyCount*responseBytes)
	l.deadline = time.Now().Add(remainingTime)
	l.timer.Reset(remainingTime)
	return err
}

// readAll reads up to maxBytes of content, and reserves memory as they arrive.
func (l *responseLimits) readAll(content io.Reader, maxBytes int64) ([]byte, error) {
	return io.ReadAll(buffer.NewMeter(io.LimitReader(content, maxBytes), l.reserve))
}

package webhook

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"

	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/telemetry"
)

// The values of the outcome label of telemetry.Deliveries.
const (
	outcomeDelivered = "delivered"
	outcomeFailed    = "failed"
	outcomeGivenUp   = "given_up"
)

// postInSpan posts d in a span that has only the host of target, because the URL may contain a
// token.
func (s *sender) postInSpan(
	ctx context.Context,
	d *delivery,
	target *url.URL,
	keyring *secret.Keyring,
) attemptResult {
	ctx, span := s.telemetry.StartSpan(
		ctx,
		http.MethodPost+" webhook",
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(
			telemetry.KeyBatch.String(d.BatchID), telemetry.KeyEvent.String(string(d.Type)),
			semconv.HTTPRequestMethodPost, semconv.ServerAddress(cmp.Or(target, &url.URL{}).Hostname()),
		),
	)
	defer span.End()
	attempt := s.poster.post(ctx, d, target, keyring)
	failure := "no_answer"
	if status := attempt.StatusCode; status != nil {
		span.SetAttributes(semconv.HTTPResponseStatusCode(*status))
		failure = strconv.Itoa(*status)
	}
	if attempt.Error != nil {
		telemetry.SetSpanError(span, failure)
	}
	return attempt
}

func (s *sender) countAttempts(attempts float64, outcome string) {
	s.telemetry.Counter(telemetry.Deliveries).Add(attempts, telemetry.LabelOutcome.String(outcome))
}

package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/syncutil"
)

const (
	waitWarningInterval = 10 * time.Second
	// placementTimeout lets the nodes of a new cluster learn each other's resources.
	placementTimeout = 30 * time.Second
)

// JetStream's error codes that the client library does not name.
const (
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNoMemory     jetstream.ErrorCode = 10028
	codeNotClustered jetstream.ErrorCode = 10074
)

// limitByCode names the setting of the server or of Barge's account that causes each error.
var limitByCode = map[jetstream.ErrorCode]string{
	10002: "the account's max_file and max_mem",
	10026: "the account's max_consumers, or the server's default_max_consumers",
	10027: "the account's max_streams",
	10047: "the server's max_file_store, or the account's max_file",
	10052: "the server's JetStream limits",
	10065: "the subjects of the account's other streams",
	10113: "the account's max_bytes_required",
	10120: "the account's limits for nats.replicas",
	10122: "the account's disk_max_stream_bytes",
}

// retryUntilAvailable calls step until it succeeds, fails permanently, or ctx ends.
func (p *Process) retryUntilAvailable(ctx context.Context, conn *nats.Conn, step func() error) error {
	warnings := rate.Sometimes{Interval: waitWarningInterval}
	for placementFailsSince := time.Now(); ; {
		err := step()
		if err == nil {
			return nil
		}
		if permanentErr := asPermanentError(err); permanentErr != nil {
			return permanentErr
		}
		if !isPlacementRejected(err) {
			placementFailsSince = time.Now()
		} else if time.Since(placementFailsSince) > placementTimeout {
			return newUnsupportedError("%v; check the nodes' max_file_store and max_ha_assets, and nats.replicas", err)
		}
		warnings.Do(func() {
			p.log.Warn("waiting for NATS", "error", errors.Join(err, conn.LastError()), "probes", p.URL())
		})
		if err := syncutil.Sleep(ctx, reconnectDelay); err != nil {
			return err
		}
	}
}

// isPlacementRejected reports whether a cluster has no nodes for a stream, although none is offline.
func isPlacementRejected(err error) bool {
	return errors.Is(err, &jetstream.APIError{ErrorCode: codeNoPeers}) && !strings.Contains(err.Error(), "offline")
}

// createRowConsumers makes a limit on consumers fail the start. An executor would retry without end.
func (p *Process) createRowConsumers(ctx context.Context, serviceNames []string) error {
	if !slices.Contains(serviceNames, serviceExecutor) {
		return nil
	}
	cfg := p.config.Get()
	for name := range cfg.Upstreams {
		if _, err := p.env.Bus.RowConsumer(ctx, name, cfg.Execution.AckWait); err != nil {
			return fmt.Errorf("the consumer of the upstream %s: %w", name, err)
		}
	}
	return nil
}

// handleExternalError fails the start if the server denies a subject or a subscription. The request in question would
// only time out. checkSync expects that its request may be denied.
func (p *Process) handleExternalError(_ *nats.Conn, _ *nats.Subscription, err error) {
	isDenied := errors.Is(err, nats.ErrMaxSubscriptionsExceeded) ||
		errors.Is(err, nats.ErrPermissionViolation) && !strings.Contains(err.Error(), "$SYS.")
	if isDenied && p.probes.dependencies.Load() == nil {
		p.stop(newUnsupportedError("%v; check the permissions and max_subscriptions of Barge's user", err))
		return
	}
	logAsyncError(p.log, err)
}

// asPermanentError returns the error to report if err, a setup failure, is permanent. It returns nil if a retry may
// succeed.
func asPermanentError(err error) error {
	if errors.Is(err, errUnsupportedServer) || errors.Is(err, bus.ErrNewerFormat) {
		return err
	}
	apiError, isAPIError := errors.AsType[*jetstream.APIError](err)
	if legacyError, isLegacy := errors.AsType[*nats.APIError](err); isLegacy {
		apiError = &jetstream.APIError{ErrorCode: jetstream.ErrorCode(legacyError.ErrorCode)}
	} else if !isAPIError {
		return nil
	}
	limit := limitByCode[apiError.ErrorCode]
	switch {
	case apiError.ErrorCode == codeNoMemory:
		return errNoMemoryStore
	case apiError.ErrorCode == codeNotClustered:
		return newUnsupportedError("it is no cluster, so nats.replicas must be 1")
	case limit != "":
		return newUnsupportedError("%v; check %s", err, limit)
	}
	return nil
}

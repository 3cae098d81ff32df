package storagelimit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/natsutil"
)

const (
	variablesTimeout = time.Second
	// A limit above maxLimitBytes counts as none.
	maxLimitBytes       = 1 << 50
	limitPrecisionBytes = 64 << 10

	codeStorageExceeded jetstream.ErrorCode = 10047
	codeSubjectOverlap  jetstream.ErrorCode = 10065
)

// usageReader reads the limits of the account and of the connected server.
type usageReader struct {
	client *natsutil.Client

	serverID         string // of the server that the fields below describe
	hasVariables     bool   // the account may request the server's variables
	serverLimitBytes int64  // without hasVariables; 0 if it is unknown
}

// readUsage returns the usage of the account or of the server, whichever has less left.
func (r *usageReader) readUsage(ctx context.Context) (disk.StoreUsage, error) {
	info, err := r.client.JS.AccountInfo(ctx)
	if err != nil {
		return disk.StoreUsage{}, fmt.Errorf("read the account's usage: %w", err)
	}
	account := getAccountUsage(info, int64(r.client.Replicas))
	server, err := r.readServerUsage(ctx, account.UsedBytes, int64(info.ReservedStore))
	if server.LimitBytes > 0 && (account.LimitBytes == 0 || getFreeBytes(server) < getFreeBytes(account)) {
		return server, err
	}
	return account, err
}

func getFreeBytes(usage disk.StoreUsage) int64 { return usage.LimitBytes - usage.UsedBytes }

// getAccountUsage divides by replicas, since NATS sums them. Only the limit of a tier is that of one replica.
func getAccountUsage(info *jetstream.AccountInfo, replicas int64) disk.StoreUsage {
	if tier, found := info.Tiers[fmt.Sprintf("R%d", replicas)]; found {
		return disk.StoreUsage{UsedBytes: int64(tier.Store) / replicas, LimitBytes: max(tier.Limits.MaxStore, 0)}
	}
	return disk.StoreUsage{UsedBytes: int64(info.Store) / replicas, LimitBytes: max(info.Limits.MaxStore, 0) / replicas}
}

// readServerUsage takes accountBytes as the server's usage if the account may not read that. reservedBytes is the
// sum of max_bytes of the account's streams.
func (r *usageReader) readServerUsage(ctx context.Context, accountBytes, reservedBytes int64) (disk.StoreUsage, error) {
	if serverID := r.client.Conn.ConnectedServerId(); serverID != r.serverID {
		_, err := r.requestVariables(ctx, serverID)
		r.hasVariables = err == nil
		if !r.hasVariables {
			if r.serverLimitBytes, err = r.searchUnreservedBytes(ctx); err != nil {
				return disk.StoreUsage{}, fmt.Errorf("find the server's max_file_store: %w", err)
			}
			if r.serverLimitBytes > 0 {
				r.serverLimitBytes += reservedBytes
			}
		}
		r.serverID = serverID
	}
	if r.hasVariables {
		return r.requestVariables(ctx, r.serverID)
	}
	return disk.StoreUsage{UsedBytes: accountBytes, LimitBytes: r.serverLimitBytes}, nil
}

func (r *usageReader) requestVariables(ctx context.Context, serverID string) (disk.StoreUsage, error) {
	ctx, cancel := context.WithTimeout(ctx, variablesTimeout)
	defer cancel()
	reply, err := r.client.Conn.RequestWithContext(ctx, accounts.VariablesSubject(serverID), nil)
	if err != nil {
		return disk.StoreUsage{}, fmt.Errorf("read the server's variables: %w", err)
	}
	variables := gjson.GetBytes(reply.Data, "data.jetstream")
	usage := disk.StoreUsage{UsedBytes: variables.Get("stats.storage").Int()}
	if limitBytes := variables.Get("config.max_storage").Int(); limitBytes < maxLimitBytes {
		usage.LimitBytes = limitBytes
	}
	return usage, nil
}

// searchUnreservedBytes finds the largest max_bytes that a stream could have, or 0 for a cluster. No account can read
// max_file_store, but a single server checks max_bytes against it before it checks that a stream's subjects are
// unused. So each request here has the subject of RESULTS, creates nothing, and fails for one reason or the other.
func (r *usageReader) searchUnreservedBytes(ctx context.Context) (int64, error) {
	var allowedBytes, rejectedBytes int64 = 0, 2 * maxLimitBytes
	for rejectedBytes-allowedBytes > limitPrecisionBytes {
		cfg := jetstream.StreamConfig{Name: "BARGE_LIMIT_PROBE", MaxBytes: (allowedBytes + rejectedBytes) / 2}
		bus.SetStoredSubjects(&cfg, bus.ResultSubject("*"))
		_, err := r.client.JS.CreateStream(ctx, cfg)
		rejection, isRejection := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil: // RESULTS was deleted
			return 0, r.client.JS.DeleteStream(ctx, cfg.Name)
		case !isRejection || natsutil.IsTransient(err):
			return 0, err
		case rejection.ErrorCode == codeStorageExceeded:
			rejectedBytes = cfg.MaxBytes
		case rejection.ErrorCode == codeSubjectOverlap && cfg.MaxBytes < maxLimitBytes:
			allowedBytes = cfg.MaxBytes
		default:
			return 0, nil
		}
	}
	return allowedBytes, nil
}

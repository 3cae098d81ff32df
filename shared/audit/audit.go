// Package audit writes the audit log: one line for each change, and rate-limited lines for failed logins. Every line
// has the message "audit". Values are attributes, which a slog.Handler escapes, so no input can forge a line.
package audit

import (
	"context"
	"log/slog"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Interface is how a request reached Barge.
type Interface string

// The interfaces.
const (
	HTTP    Interface = "http"
	Panel   Interface = "panel"
	NATS    Interface = "nats"
	Process Interface = "process" // a signal, or a call of the embedding program
)

// Origin identifies a request.
type Origin struct {
	RequestID string    `json:"request_id"`
	Interface Interface `json:"interface"`
	Address   string    `json:"address,omitzero"` // of the connection's peer, if it is known
}

type originKey struct{}

// WithOrigin returns a context whose audit lines have origin.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// GetOrigin returns the Origin of ctx, or the zero value.
func GetOrigin(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// Entry is one line. It must hold no secret and no content of a row.
type Entry struct {
	Action    string
	KeyName   string // empty if it is unknown
	Workspace string // of the key
	Details   []slog.Attr
}

// LogChange writes entry with the Origin of ctx.
func LogChange(ctx context.Context, log *slog.Logger, entry Entry) {
	write(ctx, log, slog.LevelInfo, entry)
}

func write(ctx context.Context, log *slog.Logger, level slog.Level, entry Entry) {
	origin := GetOrigin(ctx)
	attributes := make([]slog.Attr, 0, 6+len(entry.Details))
	for _, field := range [...][2]string{
		{"action", entry.Action}, {"key_name", entry.KeyName}, {"workspace", entry.Workspace},
		{"request_id", origin.RequestID}, {"interface", string(origin.Interface)}, {"address", origin.Address},
	} {
		if field[1] != "" {
			attributes = append(attributes, slog.String(field[0], field[1]))
		}
	}
	log.LogAttrs(ctx, level, "audit", append(attributes, entry.Details...)...)
}

const (
	failureBurst      = 10
	failuresPerSecond = 1
)

// LoginFailure is a rejected credential.
type LoginFailure struct {
	// KeyName is empty unless Barge has a key with that name, since a client may send a secret as its user name.
	KeyName string
	Reason  string
}

// LoginLog writes failed logins at a limited rate. It is safe for concurrent use.
type LoginLog struct {
	log *slog.Logger
	// Failures with and without a key's name have separate limits, so that a scanner cannot hide a revoked key's use.
	named, unnamed  *rate.Limiter
	suppressedCount atomic.Int64
}

// NewLoginLog returns a LoginLog that writes to log.
func NewLoginLog(log *slog.Logger) *LoginLog {
	return &LoginLog{
		log:     log,
		named:   rate.NewLimiter(failuresPerSecond, failureBurst),
		unnamed: rate.NewLimiter(failuresPerSecond, failureBurst),
	}
}

// LogFailure writes failure with the Origin of ctx, or counts it in the next line's "suppressed".
func (l *LoginLog) LogFailure(ctx context.Context, failure LoginFailure) {
	limiter := l.unnamed
	if failure.KeyName != "" {
		limiter = l.named
	}
	if !limiter.Allow() {
		l.suppressedCount.Add(1)
		return
	}
	details := []slog.Attr{slog.String("reason", failure.Reason), slog.Int64("suppressed", l.suppressedCount.Swap(0))}
	write(ctx, l.log, slog.LevelWarn, Entry{Action: "login.failed", KeyName: failure.KeyName, Details: details})
}

package natsserver

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
)

// logger forwards the server's warnings and errors, and records a fatal error
// for Start to return.
type logger struct {
	log        *slog.Logger
	fatalError atomic.Pointer[error]
	// hasWriteFailed is set once a stream rejects all writes until a restart. The server reports that only in its log.
	hasWriteFailed atomic.Bool

	dataDirectory string
	hasSeenDamage atomic.Bool
}

func (l *logger) Debugf(string, ...any)  {}
func (l *logger) Tracef(string, ...any)  {}
func (l *logger) Noticef(string, ...any) {}

// routineWarnings are part of every start, or of every start after a kill, and
// are logged at the debug level. The passwords exist only in memory.
var routineWarnings = []string{
	"Plaintext passwords detected",
	"Stream state outdated",
	"TTL state is outdated",
	"Recovering stream state from index errored: prior state file",
}

func (l *logger) Warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if slices.ContainsFunc(routineWarnings, func(text string) bool { return strings.Contains(message, text) }) {
		l.log.Debug(message)
		return
	}
	l.log.Warn(message)
	l.handleDamageWarning(format, args)
}

func (l *logger) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if strings.Contains(message, server.ErrAuthentication.Error()) { // it quotes the client; the audit log replaces it
		return
	}
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.hasWriteFailed.Store(true)
	}
	l.log.Error(message)
}

func (l *logger) Fatalf(format string, args ...any) {
	l.log.Error(fmt.Sprintf(format, args...))
	l.fatalError.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
}

func (l *logger) getFatalError() error {
	if err := l.fatalError.Load(); err != nil {
		return *err
	}
	return nil
}

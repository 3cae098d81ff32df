package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/config"
)

const (
	// pingInterval, with two outstanding pings, abandons an unresponsive node within three intervals.
	pingInterval   = 2 * time.Second
	dialTimeout    = 10 * time.Second
	reconnectDelay = 250 * time.Millisecond
	// minPayloadSize is NATS's default max_payload, nearly all of which a blob segment needs.
	minPayloadSize = 1 << 20
	// minMemoryStoreSize holds two of the largest messages of queued rows.
	minMemoryStoreSize = 2 * minPayloadSize
)

// minServerVersion introduced per-message TTLs, which deletions use.
var minServerVersion = []int{2, 11}

var (
	errUnsupportedServer = errors.New("this NATS server is unsuitable for Barge")
	errNoMemoryStore     = newUnsupportedError(
		"JetStream has no memory store of at least 2 MiB, which queued rows need; " +
			"raise the server's max_memory_store and the account's max_mem",
	)
)

func newUnsupportedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnsupportedServer, fmt.Sprintf(format, args...))
}

// newReconnectOptions returns the options of a connection that reconnects in the background without limit, even if
// its first attempt fails.
func newReconnectOptions(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectDelay),
		nats.IgnoreAuthErrorAbort(),
		nats.Timeout(dialTimeout),
		nats.PingInterval(pingInterval),
		nats.MaxPingsOutstanding(2),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			if !conn.IsClosed() {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			log.Info("connected to NATS again", "server", conn.ConnectedServerName())
		}),
	}
}

// dialExternal connects to an external server. Credentials in urls take precedence over the password in the
// environment.
func dialExternal(urls string, settings config.NATS, options ...nats.Option) (*nats.Conn, error) {
	password, err := config.LookupSecret(accounts.PasswordVariable)
	if err != nil {
		return nil, err
	}
	options = append(options, nats.Name("barge"))
	if settings.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(settings.CredentialsFile))
	} else if password != "" {
		options = append(options, nats.UserInfo(accounts.ServiceUser, password))
	}
	if settings.TLS.CAFile != "" {
		options = append(options, nats.RootCAs(settings.TLS.CAFile))
	}
	if settings.TLS.CertFile != "" {
		options = append(options, nats.ClientCert(settings.TLS.CertFile, settings.TLS.KeyFile))
	}
	conn, err := nats.Connect(urls, options...)
	if _, isMalformed := errors.AsType[*url.Error](err); isMalformed { // that error quotes the password
		err = errors.New("a URL is not of the form nats://[USER:PASSWORD@]HOST:PORT; " +
			"percent-encode a password's special characters")
	}
	return conn, err
}

// checkServer verifies the server's version and settings. Its permanent errors wrap errUnsupportedServer.
func checkServer(ctx context.Context, conn *nats.Conn, settings config.NATS, log *slog.Logger) error {
	version := conn.ConnectedServerVersion()
	hasJetStream, _ := conn.ConnectedServerJetStream()
	if version == "" || !conn.IsConnected() {
		return nats.ErrDisconnected
	}
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err == nil && slices.Compare([]int{major, minor}, minServerVersion) < 0 {
		return newUnsupportedError("its version is %s, and Barge needs %d.%d or later",
			version, minServerVersion[0], minServerVersion[1])
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	account, err := js.AccountInfo(ctx)
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !hasJetStream:
		return newUnsupportedError("JetStream is off; start the server with -js or a jetstream block")
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return newUnsupportedError("JetStream is off, for the server or for Barge's account")
	case err != nil:
		return err
	case conn.MaxPayload() < minPayloadSize: // an account's limit is known only after a round trip
		return newUnsupportedError("its max_payload is %d, and Barge needs the default of %d or more",
			conn.MaxPayload(), minPayloadSize)
	case len(account.Tiers) == 0 && account.Limits.MaxMemory >= 0 && account.Limits.MaxMemory < minMemoryStoreSize:
		return errNoMemoryStore
	case settings.Replicas > 1 || settings.AllowLazySync:
		return nil
	}
	return checkSync(ctx, conn, log)
}

// checkSync requires that the server syncs every write. It only logs a warning if Barge's account may not read the
// server's variables; the accounts of barge nats-config allow that.
func checkSync(ctx context.Context, conn *nats.Conn, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var settings gjson.Result
	reply, err := conn.RequestWithContext(ctx, accounts.VariablesSubject(conn.ConnectedServerId()), nil)
	if err == nil {
		settings = gjson.GetBytes(reply.Data, "data.jetstream.config")
	}
	const remedy = "set sync_interval: always in its jetstream block, or nats.replicas: 3 on a cluster; " +
		"or accept the risk with nats.allow_lazy_sync: true"
	if !settings.Exists() {
		log.Warn("cannot see whether NATS syncs every write; if it does not, a power cut loses acknowledged work: " +
			remedy)
	} else if !settings.Get("sync_always").Bool() {
		return newUnsupportedError("it syncs only every %v, so with one replica a power cut would lose acknowledged work: %s",
			time.Duration(settings.Get("sync_interval").Int()), remedy)
	}
	return nil
}

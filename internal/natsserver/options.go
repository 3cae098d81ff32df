package natsserver

import (
	"cmp"
	"net"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/internal/natsserver/accounts"
)

// unlimitedBytes replaces JetStream's default limits, which it derives once from the free space at its start. The disk
// guard and the producer enforce the real limits.
const unlimitedBytes = 1 << 60

func (s *Server) buildOptions() (*server.Options, error) {
	options := &server.Options{
		ServerName:                 "barge",
		DontListen:                 s.listenAddress == "",
		NoSigs:                     true,
		JetStream:                  true,
		StoreDir:                   s.directory,
		SyncAlways:                 true, // by default a power cut loses two minutes of acknowledged writes
		JetStreamMaxMemory:         unlimitedBytes,
		JetStreamMaxStore:          unlimitedBytes,
		DisableJetStreamBanner:     true,
		AuthTimeout:                loginTimeout.Seconds(),
		TLSTimeout:                 loginTimeout.Seconds(),
		CustomClientAuthentication: s.authenticator,
		TLSConfig:                  s.TLS.NewListenerConfig(),
		DisableShortFirstPing:      true, // a client that is still authenticating treats that ping as an error
	}
	if s.listenAddress != "" {
		address, err := net.ResolveTCPAddr("tcp", s.listenAddress)
		if err != nil {
			return nil, err
		}
		options.Port = cmp.Or(address.Port, server.RANDOM_PORT)
		if address.IP != nil {
			options.Host = address.IP.String()
		}
	}
	accountsBlock, err := accounts.RenderEmbeddedConfig()
	if err != nil {
		return nil, err
	}
	return options, options.ProcessConfigString(accountsBlock)
}

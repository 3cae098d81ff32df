package natsserver

import (
	"context"
	"log/slog"
	"math"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
)

// authenticator is a server.Authentication that accepts Barge's own user and the keys of a configuration.
type authenticator struct {
	server        *server.Server
	bargeAccount  *server.Account
	serviceDigest config.Digest
	log           *slog.Logger
	loginLog      *audit.LoginLog
	// keysLoaded delays the logins of keys during the start. A client that is rejected twice stops reconnecting.
	keysLoaded     chan struct{}
	markKeysLoaded func()

	mutex    sync.Mutex
	config   *config.Config
	accounts map[accounts.Identity]*keyAccount
}

// keyAccount exists from a key's first login.
type keyAccount struct {
	*server.Account
	digest config.Digest // of the secret with which its clients logged in
}

func newAuthenticator(servicePassword string, log *slog.Logger) *authenticator {
	keysLoaded := make(chan struct{})
	return &authenticator{
		serviceDigest: config.ComputeDigest(servicePassword), log: log, loginLog: audit.NewLoginLog(log),
		keysLoaded: keysLoaded, markKeysLoaded: sync.OnceFunc(func() { close(keysLoaded) }),
		config: &config.Config{}, accounts: map[accounts.Identity]*keyAccount{},
	}
}

// attach must be called before embedded starts.
func (a *authenticator) attach(embedded *server.Server) (err error) {
	a.server = embedded
	if a.bargeAccount, err = embedded.LookupAccount(accounts.Barge); err != nil {
		return err
	}
	return accounts.AddExports(a.bargeAccount)
}

// Check implements server.Authentication.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	digest := config.ComputeDigest(options.Password)
	if options.Username == accounts.ServiceUser && digest.Equal(a.serviceDigest) {
		client.RegisterUser(&server.User{Username: accounts.ServiceUser, Account: a.bargeAccount})
		return true
	}
	<-a.keysLoaded
	a.mutex.Lock() // until the client is in its account, where setKeys finds it
	defer a.mutex.Unlock()
	workspace, key, exists := a.config.FindKey(options.Username)
	if !exists || !digest.Equal(key.Digest()) {
		a.logFailure(client)
		return false
	}
	identity := accounts.Identity{Workspace: workspace, Key: key.Name}
	if a.accounts[identity] == nil {
		account, err := accounts.Register(a.server, a.bargeAccount, identity)
		if err != nil {
			a.log.Error("cannot add the NATS account of a key", "key_name", key.Name, "error", err)
			return false
		}
		a.accounts[identity] = &keyAccount{Account: account}
	}
	a.accounts[identity].digest = digest
	client.RegisterUser(&server.User{Username: key.Name, Account: a.accounts[identity].Account})
	return true
}

func (a *authenticator) logFailure(client server.ClientAuthentication) {
	origin := audit.Origin{RequestID: ids.Request.New(), Interface: audit.NATS}
	if address, isTCP := client.RemoteAddress().(*net.TCPAddr); isTCP {
		origin.Address = address.IP.String()
	}
	failure := api.DescribeRejectedName(a.config, client.GetOpts().Username)
	a.loginLog.LogFailure(audit.WithOrigin(context.Background(), origin), failure)
}

// setKeys accepts the keys of cfg, and closes the connections of every other key.
func (a *authenticator) setKeys(cfg *config.Config) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.config = cfg
	a.markKeysLoaded()
	isValid := map[accounts.Identity]bool{}
	for workspace, key := range cfg.Keys {
		identity := accounts.Identity{Workspace: workspace, Key: key.Name}
		isValid[identity] = a.accounts[identity] != nil && a.accounts[identity].digest == key.Digest()
	}
	for identity, account := range a.accounts {
		if !isValid[identity] && account.NumLocalConnections() > 0 {
			a.disconnectClients(account.Name)
		}
	}
}

func (a *authenticator) disconnectClients(accountName string) {
	connections, err := a.server.Connz(&server.ConnzOptions{Username: true, Account: accountName, Limit: math.MaxInt32})
	if err != nil {
		a.log.Error("cannot close the NATS connections of a key", "account", accountName, "error", err)
		return
	}
	for _, connection := range connections.Conns {
		_ = a.server.DisconnectClientByID(connection.Cid) // it fails only if the client has disconnected
	}
}

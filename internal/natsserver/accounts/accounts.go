// Package accounts defines the accounts, users and permissions of the embedded or an external NATS server.
//
// Barge's streams are in one account to which no client has access. Every key has its own account, whose imports add
// the key's name and its workspace to the subject. The server does that, so a client cannot forge it. A header cannot
// replace this: JetStream drops Nats-Request-Info from stored messages, so keys that shared an account could not be
// distinguished in a durable submit.
package accounts

import (
	"maps"
	"slices"

	"github.com/barge/barge/shared/config"
)

const (
	// Barge is the account of Barge's own streams. Its name is part of the stored data.
	Barge = "BARGE"
	// ServiceUser is the user name of Barge's services. No key can have this name.
	ServiceUser = "_barge"
	// PasswordVariable holds ServiceUser's password for an external server.
	PasswordVariable = "BARGE_NATS_PASSWORD" //nolint:gosec // a name, not a password
	// ServiceName is the NATS API's name in service discovery.
	ServiceName = "barge"
)

// VariablesSubject returns the subject on which the server serverID replies with its settings. Barge requests them to
// check that the server syncs every write.
func VariablesSubject(serverID string) string { return "$SYS.REQ.SERVER." + serverID + ".VARZ" }

// Login is a key as a NATS user.
type Login struct {
	Identity
	Secret string
	// Account is the key's nats_account. Only an external server has such an account.
	Account string
}

// ListLogins returns the keys of cfg, in a fixed order.
func ListLogins(cfg *config.Config) (logins []Login) {
	for _, workspace := range slices.Sorted(maps.Keys(cfg.Workspaces)) {
		for _, key := range cfg.Workspaces[workspace].Keys {
			logins = append(logins, newLogin(workspace, key))
		}
	}
	for _, key := range cfg.AdminKeys {
		logins = append(logins, newLogin("", key))
	}
	return logins
}

func newLogin(workspace string, key config.Key) Login {
	return Login{Workspace: workspace, Key: key.Name, Secret: key.Secret, Account: key.NATSAccount}
}

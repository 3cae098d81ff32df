package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
)

const defaultSystemAccount = "$SYS"

const (
	blockHeading = `# Barge's accounts and users, from "barge nats-config". Include this file at the
# top level of the configuration of every NATS server. It is for a server that
# only Barge uses; for a shared one, see "barge nats-config --help".
`
	fragmentHeading = `# Barge's accounts and users, from "barge nats-config". Include this file INSIDE
# the accounts block of every NATS server.
`
	loginHeading = `# When keys change, print it again and reload NATS twice: before 2.15.4, a new
# account's imports start only at the second reload.
# Barge logs in as ` + ServiceUser + `, with the password in ` + PasswordVariable + `.
`
	mappingsHeading = `# Barge's subjects on a server without accounts, from "barge nats-config". Include
# this file at the top level of the configuration of every NATS server. If that
# has a mappings block, move these entries into it instead.
`
)

// ExternalServer describes the server whose configuration includes the result of ExternalConfig.
type ExternalServer struct {
	// ServicePassword is that of ServiceUser. If it is empty, the server reads PasswordVariable from its environment.
	ServicePassword string
	// HasAccounts means that the server has an accounts block. SystemAccount or a key's nats_account implies it.
	HasAccounts bool
	// SystemAccount is the system account that the server defines, or empty.
	SystemAccount string
}

// ExternalConfig returns the file to include in the configuration of server. Passwords appear as hashes, and equal
// arguments give an equal result.
func ExternalConfig(cfg *config.Config, server ExternalServer) (string, error) {
	logins := ListLogins(cfg)
	hasAccounts := server.HasAccounts || server.SystemAccount != "" || slices.ContainsFunc(logins, func(l Login) bool {
		return l.Account != "" && l.Account != config.GlobalNATSAccount
	})
	globalIndex := slices.IndexFunc(logins, func(l Login) bool { return l.Account == config.GlobalNATSAccount })
	if globalIndex >= 0 {
		identity := logins[globalIndex].Identity
		if hasAccounts {
			return "", fmt.Errorf("the key %s has nats_account %s, which is only for a server without accounts",
				identity.Key, config.GlobalNATSAccount)
		}
		return mappingsHeading + renderMappings(identity), nil
	}
	data := templateData{
		SystemAccount:        cmp.Or(server.SystemAccount, defaultSystemAccount),
		DefinesSystemAccount: server.SystemAccount == "",
	}
	for _, login := range logins {
		data.Keys = append(data.Keys, keyAccount{Identity: login.Identity, ExistingName: login.Account})
	}
	var err error
	if data.Passwords, err = hashPasswords(logins, server.ServicePassword); err != nil {
		return "", err
	}
	if hasAccounts {
		text, err := data.render("fragment")
		return fragmentHeading + loginHeading + text, err
	}
	text, err := data.render("block")
	return blockHeading + loginHeading + text, err
}

// renderMappings makes every client of the global account call Barge as identity. It defines no account, because NATS
// disables the global account's JetStream once another account exists.
func renderMappings(identity Identity) string {
	callSubject := strings.TrimSuffix(identity.callSubject(), "*.*") + "{{wildcard(1)}}.{{wildcard(2)}}"
	text := fmt.Sprintf("mappings {\n  %q: %q\n", callerCallSubject, callSubject)
	if identity.Workspace != "" {
		text += fmt.Sprintf("  %q: %q\n", callerSubmitSubject, identity.submitSubject())
		text += fmt.Sprintf("  %q: %q\n", events.LiveSubject(identity.Workspace), callerEventSubject)
	}
	return text + "}\n"
}

// hashPasswords returns the password of each user that Barge defines, in the syntax of a NATS configuration.
func hashPasswords(logins []Login, servicePassword string) (map[string]string, error) {
	users := slices.DeleteFunc(slices.Clone(logins), func(l Login) bool { return l.Account != "" })
	if servicePassword != "" {
		users = append(users, Login{Key: ServiceUser, Secret: servicePassword})
	}
	passwords := map[string]string{ServiceUser: "$" + PasswordVariable}
	keyBySecret := map[string]string{}
	for _, user := range users {
		secret := user.Secret[:min(len(user.Secret), maxHashedBytes)]
		if other, isDuplicate := keyBySecret[secret]; isDuplicate {
			return nil, fmt.Errorf("%s and %s have secrets that NATS cannot tell apart: it compares the first %d bytes",
				other, user.Key, maxHashedBytes)
		}
		hash, err := hashPassword(user.accountName(), secret)
		if err != nil {
			return nil, err
		}
		keyBySecret[secret] = user.Key
		passwords[user.Key] = strconv.Quote(hash)
	}
	return passwords, nil
}

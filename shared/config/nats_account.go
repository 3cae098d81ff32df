package config

import (
	"regexp"
)

// GlobalNATSAccount is the account of every client of a NATS server that defines no accounts.
const GlobalNATSAccount = "$G"

var natsAccountPattern = regexp.MustCompile(`^(\$G|[A-Za-z0-9_][A-Za-z0-9_.@-]*)$`)

func (l *loader) readNATSAccount(v value) string {
	name := v.text()
	if !natsAccountPattern.MatchString(name) || name == "BARGE" {
		v.failf("expected an application's account, named with letters, digits and the signs - _ . @, or %s; got %q",
			GlobalNATSAccount, name)
	}
	if first, isDuplicate := l.natsAccounts[name]; isDuplicate {
		v.failf("the key on line %d has the same nats_account, and an account calls Barge as one key", first.node.Line)
	}
	l.natsAccounts[name] = v
	return name
}

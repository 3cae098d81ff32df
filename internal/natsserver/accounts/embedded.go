package accounts

import (
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/events"
)

// callResponseThreshold is how long the server routes the reply to a call.
const callResponseThreshold = 30 * time.Minute

// RenderEmbeddedConfig returns the accounts block of the embedded server. It has only Barge's account, and its
// password is unused. The keys' accounts are added through the Go API, because a reload of the configuration drops
// replies and interrupts JetStream's API.
func RenderEmbeddedConfig() (string, error) {
	return templateData{Passwords: map[string]string{ServiceUser: `"-"`}}.render("block")
}

// AddExports exports the subjects of all keys from Barge's account. Only Register imports them.
func AddExports(barge *server.Account) error {
	return errors.Join(
		barge.AddServiceExport(callPrefix+">", nil),
		barge.SetServiceExportResponseThreshold(callPrefix+">", callResponseThreshold),
		barge.AddServiceExport(bus.SubjectPrefix+submitPrefix+">", nil),
		barge.AddStreamExport(events.LiveSubject("*"), nil),
	)
}

// Register adds the account of identity to the embedded server.
func Register(embedded *server.Server, barge *server.Account, identity Identity) (*server.Account, error) {
	account, err := embedded.RegisterAccount(identity.accountName())
	if err != nil {
		return nil, err
	}
	for _, imported := range listImports(identity) {
		if imported.kind == streamImport {
			err = errors.Join(err, account.AddMappedStreamImport(barge, imported.subject, imported.localSubject))
		} else {
			err = errors.Join(err, account.AddServiceImport(barge, imported.localSubject, imported.subject))
		}
	}
	for _, subject := range listDiscoverySubjects() {
		err = errors.Join(err, account.AddServiceImport(barge, subject, subject))
	}
	return account, err
}

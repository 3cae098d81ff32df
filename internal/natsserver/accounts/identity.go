package accounts

import (
	"cmp"
	"strings"

	"github.com/barge/barge/shared/bus"
)

const (
	callPrefix   = bus.SubjectPrefix + "calls."
	submitPrefix = "submit." // as it is stored
	// adminToken replaces the workspace in an admin key's subjects. No workspace can have this name.
	adminToken = "_admin"
)

// Identity is the sender of a message, as authenticated by the NATS server.
type Identity struct {
	Workspace string // empty for an admin
	Key       string // the key's name
}

// keyToken is the key's name as one token. A name may hold dots, but no tilde.
func (i Identity) keyToken() string { return strings.ReplaceAll(i.Key, ".", "~") }

func (i Identity) join(separator string) string {
	return cmp.Or(i.Workspace, adminToken) + separator + i.keyToken()
}

func (i Identity) accountName() string   { return i.join("/") }
func (i Identity) callSubject() string   { return callPrefix + i.join(".") + ".*.*" }
func (i Identity) submitSubject() string { return bus.SubjectPrefix + submitPrefix + i.join(".") }

// CallSubject matches, in Barge's account, what any key sends to barge.v1.NAME.
// Name has two tokens, such as "batches.get".
func CallSubject(name string) string { return callPrefix + "*.*." + name }

// ParseSender reads the subject of a call or a submit, as Barge's account sees it.
func ParseSender(subject string) Identity {
	_, rest, _ := strings.Cut(strings.TrimPrefix(subject, bus.SubjectPrefix), ".")
	workspace, rest, _ := strings.Cut(rest, ".")
	key, _, _ := strings.Cut(rest, ".")
	if workspace == adminToken {
		workspace = ""
	}
	return Identity{Workspace: workspace, Key: strings.ReplaceAll(key, "~", ".")}
}

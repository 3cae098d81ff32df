package harness

import (
	"slices"

	"github.com/barge/barge/e2e/fake"
)

// HangingReply blocks a call until the client disconnects.
var HangingReply = fake.Reply{Until: make(chan struct{})}

// ReplyAfterCalls returns a script in which the first count calls succeed and later ones get reply.
func ReplyAfterCalls(count int, reply fake.Reply) fake.Script {
	return func(call fake.Call) fake.Reply {
		if call.Number <= count {
			return fake.Reply{}
		}
		return reply
	}
}

// ReplyToRows returns a script in which the rows in ids get reply and the others succeed.
func ReplyToRows(reply fake.Reply, ids ...string) fake.Script {
	return func(call fake.Call) fake.Reply {
		if slices.Contains(ids, call.Row) {
			return reply
		}
		return fake.Reply{}
	}
}

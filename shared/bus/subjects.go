package bus

import "github.com/nats-io/nats.go/jetstream"

const (
	// SubjectPrefix starts every subject on which Barge's services publish or subscribe, apart from
	// those of NATS's own APIs. Barge therefore captures no message of another service in its account.
	SubjectPrefix = "_barge."
	// QueueGroup is the queue group of every subscription that Barge's processes share.
	QueueGroup = "_barge"
)

// SetStoredSubjects makes the stream cfg capture each of subjects behind SubjectPrefix, and store
// its messages without the prefix. Publish to the stream with the prefix; filter, get and purge
// without it. A stored subject only indexes the stream, so it cannot collide with another service's.
func SetStoredSubjects(cfg *jetstream.StreamConfig, subjects ...string) {
	cfg.Subjects = nil
	for _, subject := range subjects {
		cfg.Subjects = append(cfg.Subjects, SubjectPrefix+subject)
	}
	cfg.SubjectTransform = &jetstream.SubjectTransformConfig{Source: SubjectPrefix + ">", Destination: ">"}
}

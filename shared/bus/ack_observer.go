package bus

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// observedJetStream reports the ack of every PublishMsg to onAck.
type observedJetStream struct {
	jetstream.JetStream
	onAck func(stream string, sequence uint64)
}

func (j observedJetStream) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	ack, err := j.JetStream.PublishMsg(ctx, msg, opts...)
	if err == nil {
		j.onAck(ack.Stream, ack.Sequence)
	}
	return ack, err
}

func (j observedJetStream) KeyValue(ctx context.Context, name string) (jetstream.KeyValue, error) {
	bucket, err := j.JetStream.KeyValue(ctx, name)
	if err != nil {
		return nil, err
	}
	return observedBucket{KeyValue: bucket, stream: "KV_" + name, onAck: j.onAck}, nil
}

// observedBucket reports the revision of every Create and Update to onAck.
type observedBucket struct {
	jetstream.KeyValue
	stream string
	onAck  func(stream string, sequence uint64)
}

func (b observedBucket) Create(ctx context.Context, key string, value []byte, opts ...jetstream.KVCreateOpt,
) (uint64, error) {
	return b.reportRevision(b.KeyValue.Create(ctx, key, value, opts...))
}

func (b observedBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return b.reportRevision(b.KeyValue.Update(ctx, key, value, revision))
}

func (b observedBucket) reportRevision(revision uint64, err error) (uint64, error) {
	if err == nil {
		b.onAck(b.stream, revision)
	}
	return revision, err
}

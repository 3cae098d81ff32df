package natsutil_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/natsutil/natstest"
)

func TestFollowReplacesDeletedConsumer(t *testing.T) {
	t.Parallel()
	client := natstest.NewClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := client.JS.CreateStream(ctx, jetstream.StreamConfig{Name: "TEST", Subjects: []string{"test"}})
	must(t, err)
	_, err = client.JS.Publish(ctx, "test", nil)
	must(t, err)

	var sequences []uint64
	handle := func(seq uint64, msg *nats.Msg) (bool, error) {
		sequences = append(sequences, seq)
		if len(sequences) > 1 {
			return false, nil
		}
		metadata, err := msg.Metadata()
		must(t, err)
		must(t, stream.DeleteConsumer(ctx, metadata.Consumer))
		_, err = client.JS.Publish(ctx, "test", nil)
		return true, err
	}
	must(t, client.Follow(ctx, stream, natsutil.StreamRange{Filter: "test"}, handle))
	if !slices.Equal(sequences, []uint64{1, 2}) {
		t.Errorf("sequences = %v, expected [1 2]", sequences)
	}
}

package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/internal/natsserver/filestore"
	"github.com/barge/barge/shared/natsutil"
)

func isWorkQueue(stream jetstream.Stream) bool {
	return stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy
}

// copyWorkQueue copies the messages that info counts. It must complete before the cut of the other streams: a message
// that it misses has then been processed, and one that is processed later is only redelivered after a restore.
//
// A work queue allows no second consumer, so each message is requested. The client library would interpret the
// headers, which callers choose.
func copyWorkQueue(
	ctx context.Context, client *natsutil.Client, info *jetstream.StreamInfo, archive *archiveWriter,
) error {
	chunks := archive.newChunkWriter(info.Config.Name)
	for sequence := max(info.State.FirstSeq, 1); sequence <= info.State.LastSeq; {
		reply, err := client.RetryTransient(ctx, func(ctx context.Context) (apiReply, error) {
			request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">"}`, sequence)
			return requestAPI(ctx, client.Conn, "$JS.API.STREAM.MSG.GET."+info.Config.Name, request)
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return err
		}
		if err := chunks.writeMessage(filestore.StoredMessage(reply.Message)); err != nil {
			return err
		}
		sequence = reply.Message.Sequence + 1
	}
	return chunks.close(nil)
}

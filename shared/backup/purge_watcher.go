package backup

import (
	"cmp"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"
)

// purge identifies the messages of which a purge may have removed some.
type purge struct{ streamName, filter string }

// purgeWatcher collects purges from JetStream's audit advisories, since a consumer does not report them. A lost
// advisory leaves obsolete data in the backup, as a crash before that purge would have.
type purgeWatcher struct {
	subscription *nats.Subscription
	mu           sync.Mutex
	purges       map[purge]bool
}

func watchPurges(conn *nats.Conn) (_ *purgeWatcher, err error) {
	w := &purgeWatcher{purges: map[purge]bool{}}
	w.subscription, err = conn.Subscribe("$JS.EVENT.ADVISORY.API", func(msg *nats.Msg) {
		streamName, isPurge := strings.CutPrefix(gjson.GetBytes(msg.Data, "subject").Str, "$JS.API.STREAM.PURGE.")
		if !isPurge {
			return
		}
		filter := cmp.Or(gjson.Get(gjson.GetBytes(msg.Data, "request").Str, "filter").Str, allSubjects)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.purges[purge{streamName: strings.Clone(streamName), filter: strings.Clone(filter)}] = true
	})
	return w, err
}

// takeFilters returns the filters of the purges since the previous call, by stream name.
func (w *purgeWatcher) takeFilters() map[string][]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	filters := map[string][]string{}
	for purged := range w.purges {
		filters[purged.streamName] = append(filters[purged.streamName], purged.filter)
	}
	clear(w.purges)
	return filters
}

func (w *purgeWatcher) close() { _ = w.subscription.Unsubscribe() } // it fails only on a closed connection

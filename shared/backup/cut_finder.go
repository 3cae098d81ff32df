package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// cutTimeout bounds the attempts at a cut, which start once the existing messages are copied.
const cutTimeout = 5 * time.Minute

// cutFinder finds a cut: an instant for which the copiers have every message that any stream then held.
//
// A message that was removed before a copier's position passed it is not in any later cut. So an attempt records each
// position, takes the instant, and succeeds if no sequence is missing between that position and the first message
// after the instant. That range is short, because the copiers have caught up. No writer waits for a backup.
type cutFinder struct {
	copiers []*streamCopier
	purges  *purgeWatcher
}

// findCut calls cutAt on every copier with one instant, until all succeed. It returns that instant.
func (f cutFinder) findCut(ctx context.Context) (time.Time, error) {
	if _, err := f.catchUp(ctx); err != nil {
		return time.Time{}, err
	}
	if err := f.recordPurges(ctx); err != nil {
		return time.Time{}, err
	}
	for start := time.Now(); time.Since(start) < cutTimeout; {
		instant, isConsistent, err := f.attemptCut(ctx)
		if isConsistent || err != nil {
			return instant.UTC(), err
		}
	}
	return time.Time{}, fmt.Errorf("for %s, messages were replaced faster than they were read: %w", cutTimeout, ErrChanged)
}

func (f cutFinder) attemptCut(ctx context.Context) (_ time.Time, isConsistent bool, _ error) {
	offsets, err := f.measureClockOffsets(ctx)
	if err != nil {
		return time.Time{}, false, err
	}
	before, err := f.catchUp(ctx)
	if err != nil {
		return time.Time{}, false, err
	}
	if err := f.recordPurges(ctx); err != nil {
		return time.Time{}, false, err
	}
	for _, copier := range f.copiers {
		copier.openWindow()
	}
	reference, err := f.copiers[0].readInfo(ctx)
	if err != nil {
		return time.Time{}, false, err
	}
	after, err := f.catchUp(ctx)
	if err != nil {
		return time.Time{}, false, err
	}
	for i, copier := range f.copiers {
		leader := getLeader(after[i])
		instant, isKnown := offsets.convertTime(reference.TimeStamp, getLeader(reference), leader)
		if !isKnown || leader != getLeader(before[i]) || !copier.cutAt(instant, after[i]) {
			return time.Time{}, false, nil
		}
	}
	return reference.TimeStamp, true, nil
}

// catchUp reads the state of every stream, and waits until its copier has reached that state's last sequence.
func (f cutFinder) catchUp(ctx context.Context) ([]*jetstream.StreamInfo, error) {
	infos := make([]*jetstream.StreamInfo, len(f.copiers))
	err := f.forEachCopier(ctx, func(ctx context.Context, index int, copier *streamCopier) (err error) {
		if infos[index], err = copier.readInfo(ctx); err != nil {
			return err
		}
		return copier.waitForSequence(ctx, infos[index].State.LastSeq)
	})
	return infos, err
}

// recordPurges also covers the messages that have expired, by allSubjects.
func (f cutFinder) recordPurges(ctx context.Context) error {
	filters := f.purges.takeFilters()
	return f.forEachCopier(ctx, func(ctx context.Context, _ int, copier *streamCopier) error {
		return copier.recordPurges(ctx, append(filters[copier.getName()], allSubjects))
	})
}

func (f cutFinder) forEachCopier(ctx context.Context, run func(context.Context, int, *streamCopier) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for index, copier := range f.copiers {
		group.Go(func() error {
			if err := run(ctx, index, copier); err != nil {
				return fmt.Errorf("copy %s: %w", copier.getName(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

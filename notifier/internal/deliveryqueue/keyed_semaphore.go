package deliveryqueue

import "sync"

// keyedSemaphore has one semaphore for each key, which exists only while it is held or
// awaited.
type keyedSemaphore struct {
	mu    sync.Mutex
	byKey map[receiverKey]*semaphore
}

type semaphore struct {
	slots    chan struct{}
	refCount int
}

func (k *keyedSemaphore) acquire(key receiverKey, capacity int) (release func()) {
	k.mu.Lock()
	entry := k.byKey[key]
	if entry == nil {
		entry = &semaphore{slots: make(chan struct{}, capacity)}
		k.byKey[key] = entry
	}
	entry.refCount++
	k.mu.Unlock()

	entry.slots <- struct{}{}
	return func() {
		<-entry.slots
		k.mu.Lock()
		defer k.mu.Unlock()
		entry.refCount--
		if entry.refCount == 0 {
			delete(k.byKey, key)
		}
	}
}

package repair

import (
	"context"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/keystore"
)

// revokeKeys revokes every stored key if their stream has lost a message, which may have been any key's revocation.
// It also creates the stream again if repairStreams has removed its metadata.
func (r *repairer) revokeKeys(ctx context.Context) error {
	if r.inventory.Streams[keystore.StreamName] == nil {
		return nil
	}
	store, err := keystore.Open(ctx, r.bus)
	if err != nil || !r.journal.hasLoss(keystore.StreamName) {
		return err
	}
	snapshot, err := store.Read(ctx)
	if err != nil {
		return err
	}
	for _, key := range snapshot.ListKeys() {
		if key.GetStatus(time.Now()) != config.KeyActive {
			continue
		}
		err := r.journal.Report(integrity.Lost, "key "+key.Name,
			"revoked the key, since its revocation may be lost; create it again if it should work")
		if err != nil {
			return err
		}
		key.RevokedAt = time.Now()
		_, err = store.Update(ctx, key.Name, func(*config.StoredKey) (*config.StoredKey, error) { return &key, nil })
		if err != nil {
			return err
		}
	}
	return nil
}

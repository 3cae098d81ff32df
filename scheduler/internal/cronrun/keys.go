package cronrun

import (
	"context"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/batch"
)

// keyCheckInterval bounds how late a revocation is noticed when a gateway
// reloads its configuration after this process does.
const keyCheckInterval = 10 * time.Second

// watchKeys pauses templates as soon as their keys are revoked, so that their
// owners can act before the next tick. Tick checks the key too.
func (r *Runner) watchKeys(ctx context.Context) error {
	for {
		reloaded := r.config.Reloaded()
		if err := r.pauseTemplatesOfRevokedKeys(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-reloaded:
		case <-time.After(keyCheckInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Runner) pauseTemplatesOfRevokedKeys(ctx context.Context) error {
	type keyID struct{ workspace, name string }
	templatesByKey := map[keyID][]*batch.Record{}
	for _, record := range r.store.Catalog.AllActive() {
		if record.Status == batch.Scheduled && !record.IsPaused() {
			key := keyID{workspace: record.Workspace, name: record.Key}
			templatesByKey[key] = append(templatesByKey[key], record)
		}
	}
	for key, templates := range templatesByKey {
		_, rejection := r.creator.FindOwner(ctx, templates[0])
		if rejection == nil {
			continue
		}
		if !admission.IsRejection(rejection) {
			return rejection
		}
		for _, template := range templates {
			_, err := r.store.Batches.Update(ctx, template.ID, func(current *batch.Record) error {
				if current.Key != key.name { // another key resumed it concurrently
					return nil
				}
				return r.pauseTemplate(current, rejection, time.Now())
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

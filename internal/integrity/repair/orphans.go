package repair

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/barge/barge/internal/integrity"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
)

// recoveryWorkspace receives the data whose workspace is unknown, if there are several.
const recoveryWorkspace = "recovered"

// chooseWorkspace returns the workspace for data that has no record of its own.
func (r *repairer) chooseWorkspace() string {
	names := map[string]bool{}
	for _, name := range r.inventory.Manifest.Workspaces {
		names[name] = true
	}
	for _, record := range r.inventory.Batches {
		names[record.Workspace] = true
	}
	for _, file := range r.inventory.Files {
		names[file.Workspace] = true
	}
	for _, event := range r.events {
		names[event.Data.Workspace] = true
	}
	if len(names) != 1 {
		return recoveryWorkspace
	}
	return slices.Collect(maps.Keys(names))[0]
}

// attachOutputs makes a file of each orphan that holds a batch's result lines.
// If the batch does not refer to the file, the sweep deletes it after the batch's end.
func (r *repairer) attachOutputs(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.orphans)) {
		orphan := r.orphans[id]
		record := r.inventory.Batches[orphan.BatchID]
		if record == nil {
			continue
		}
		first, err := r.readFirstResult(ctx, record.ID, orphan.Ref)
		if err != nil {
			return err
		}
		kind := "output"
		fileID := record.OutputFileID
		if first != nil && first.Failed {
			kind = "error"
			fileID = record.ErrorFileID
		}
		switch {
		case !record.Status.HasEnded() || record.Deleted:
			fileID = ids.File.New()
		case fileID == "" || r.inventory.Files[fileID] != nil:
			continue // a copy, such as a user's upload of the output
		default:
			err := r.journal.Report(integrity.Recovered, fileID, "recreated the record of the %s file of %s", kind, record.ID)
			if err != nil {
				return err
			}
		}
		file := newOutputFile(fileID, record, kind, orphan.Ref)
		if err := r.createFile(ctx, file); err != nil {
			return err
		}
		r.outputFiles[record.ID] = append(r.outputFiles[record.ID], file)
	}
	return nil
}

func (r *repairer) createFile(ctx context.Context, file *batch.File) error {
	r.inventory.Files[file.ID] = file
	delete(r.orphans, file.Content.ID)
	return r.store.Files.Create(ctx, file.ID, file)
}

// detachInputs makes the input files visible whose batch may have lost its record.
func (r *repairer) detachInputs(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.inventory.Files)) {
		file := r.inventory.Files[id]
		hasNoBatch := file.BatchID != "" && r.inventory.Batches[file.BatchID] == nil
		if !hasNoBatch || !file.CreatedAt.Before(r.inventory.Manifest.VerifiedSince) {
			continue
		}
		err := r.journal.Report(integrity.Recovered, id,
			"%s has no record, so its input is now a file of its own", file.BatchID)
		if err != nil {
			return err
		}
		file.BatchID = ""
		_, err = r.store.Files.Update(ctx, id, func(stored *batch.File) error {
			stored.BatchID = ""
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// adoptOrphans makes a file of each remaining orphan, so that it can be downloaded and deleted.
func (r *repairer) adoptOrphans(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.orphans)) {
		file := &batch.File{
			ID: ids.File.New(), Workspace: r.defaultWorkspace, Name: "recovered_" + id, Purpose: "user_data",
			Content: r.orphans[id].Ref, CreatedAt: time.Now(),
		}
		err := r.journal.Report(integrity.Recovered, id,
			"these %d bytes had no record, and are now the file %s in the workspace %s",
			file.Content.Bytes, file.Name, file.Workspace)
		if err != nil {
			return err
		}
		if r.inventory.CountMissingSegments(file.Content) > 0 {
			if err := r.markLost(ctx, id, file.Content, "part of the content is lost, so a download fails"); err != nil {
				return err
			}
		}
		if err := r.createFile(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

package integrity

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/store"
)

var resultLineStart = regexp.MustCompile(`(?m)^\{"id":"batch_req_([0-9a-z]{26})_\d+","custom_id":`)

// findBatchID returns the batch of the first result line in data, or "".
func findBatchID(data []byte) string {
	match := resultLineStart.FindSubmatch(data)
	if match == nil {
		return ""
	}
	return string(ids.Batch) + string(match[1])
}

// Audit compares the records with each other and with the data that they refer to.
// It reports as Damaged only what no crash can cause.
func (v *Inventory) Audit() (Findings, error) {
	var findings Findings
	if v.scope == ScopeAll { // Tracker.CheckRecovery counts the records at every start
		findings.addLostRecords(v.countLostRecords())
	}
	for _, id := range slices.Sorted(maps.Keys(v.Batches)) {
		v.auditBatch(&findings, v.Batches[id])
	}
	for _, id := range slices.Sorted(maps.Keys(v.Results)) {
		if !v.batchIDs[id] {
			findings.Add(Damaged, id, "the batch has %d stored results but no record", v.Results[id].Rows.Count())
		}
	}
	if v.scope != ScopeAll {
		return findings, nil
	}
	for _, id := range slices.Sorted(maps.Keys(v.Files)) {
		v.auditFile(&findings, v.Files[id])
	}
	orphans, err := v.ListOrphans()
	for _, orphan := range orphans {
		if v.isOutputOfLostBatch(orphan) {
			findings.Add(Damaged, orphan.BatchID, "the batch has the output %s but no record", orphan.Ref.ID)
		} else {
			findings.Add(Orphaned, orphan.Ref.ID, "no record refers to these %d bytes", orphan.Ref.Bytes)
		}
	}
	return findings, err
}

// isOutputOfLostBatch is false while the records are verified, since the orphan
// is then an interrupted upload of another server's output.
func (v *Inventory) isOutputOfLostBatch(orphan Orphan) bool {
	records := v.Streams[bus.RecordsStreamName]
	isVerified := v.Manifest.exists() && records != nil && len(records.UnexplainedBlocks) == 0
	return orphan.BatchID != "" && !v.batchIDs[orphan.BatchID] && !isVerified
}

// HasLostRecords reports whether the inventory proves that a record is missing.
func (v *Inventory) HasLostRecords() (bool, error) {
	hasLoss := v.countLostRecords() > 0
	for id := range v.Results {
		hasLoss = hasLoss || !v.batchIDs[id]
	}
	orphans, err := v.ListOrphans()
	return hasLoss || slices.ContainsFunc(orphans, v.isOutputOfLostBatch), err
}

func (f *Findings) addLostRecords(count int) {
	if count > 0 {
		f.Add(Damaged, bus.RecordsStreamName, "at least %d records of batches and files are missing", count)
	}
}

func (v *Inventory) countLostRecords() int {
	stream := v.Streams[bus.RecordsStreamName]
	if stream == nil {
		return v.Manifest.RecordCount
	}
	return v.Manifest.countLostRecords(v.oldRecordCount, max(stream.LastSequence, stream.ExpectedSequence))
}

func (v *Inventory) auditBatch(findings *Findings, record *batch.Record) {
	if v.scope == ScopeAll && v.HasDamagedInput(record) {
		v.addMissingSegments(findings, record.ID, "its rows", record.Lines)
	}
	if record.Status.HasEnded() {
		return
	}
	if count := v.CountStoredResults(record.ID); count < record.DoneCount() {
		findings.Add(Damaged, record.ID, "the batch has finished %d rows, but only %d results are stored", record.DoneCount(),
			count)
	}
	if v.HasMissingParts(record) {
		findings.Add(Damaged, record.ID, "a record of the batch's submissions to a provider is missing")
	}
	if stored := v.Results[record.ID]; stored != nil && v.scope == ScopeAll {
		for _, large := range stored.LargeResults {
			if v.CountMissingSegments(large.Ref) > 0 {
				findings.Add(Damaged, record.ID, "the result of row %d is missing from %s", large.Row, large.Ref.ID)
			}
		}
	}
}

// CountStoredResults returns the number of rows of an unended batch that have a result.
func (v *Inventory) CountStoredResults(batchID string) int {
	if v.Results[batchID] == nil {
		return 0
	}
	return int(v.Results[batchID].Rows.Count())
}

// HasDamagedInput reports whether the batch's rows are incomplete, and no repair has recorded that.
func (v *Inventory) HasDamagedInput(record *batch.Record) bool {
	// A batch whose input file is deleted during its creation is stopped without its rows.
	lostCreationRace := record.FinalStatus != "" && record.Succeeded == 0 &&
		record.InputFileID != "" && v.Files[record.InputFileID] == nil
	return !lostCreationRace && !v.lostBlobIDs[record.Lines.ID] && v.CountMissingSegments(record.Lines) > 0
}

// HasMissingParts reports whether a running native batch could submit rows a second time.
func (v *Inventory) HasMissingParts(record *batch.Record) bool {
	if record.Native == nil || record.IsStopped() {
		return false
	}
	parts := v.Parts[record.ID]
	if slices.ContainsFunc(parts, func(part *native.Part) bool { return part.Number >= len(parts) }) {
		return true
	}
	return slices.ContainsFunc(record.Native.Batches, func(submitted batch.ProviderBatch) bool {
		isRecorded := func(part *native.Part) bool { return part.ProviderID == submitted.ID }
		return submitted.ID != "" && !slices.ContainsFunc(parts, isRecorded)
	})
}

func (v *Inventory) auditFile(findings *Findings, file *batch.File) {
	switch {
	case file.Purpose == batch.PurposeOutput && file.BatchID != "" && !v.batchIDs[file.BatchID]:
		findings.Add(Damaged, file.BatchID, "the batch has the output file %s but no record", file.ID)
	case !v.IsClaimed(file):
		findings.Add(Orphaned, file.ID, "%s does not refer to this file", file.BatchID)
	case v.HasDamagedContent(file):
		v.addMissingSegments(findings, file.ID, "its content", file.Content)
	case v.CountMissingSegments(file.Content) > 0:
		findings.Add(Lost, file.ID, "the file's content is gone; delete the file to remove its record")
	}
}

// IsClaimed is false for a file that Barge wrote for a batch that does not refer to it.
func (v *Inventory) IsClaimed(file *batch.File) bool {
	owner := v.Batches[file.BatchID]
	return file.BatchID == "" ||
		owner != nil && slices.Contains([]string{owner.InputFileID, owner.OutputFileID, owner.ErrorFileID}, file.ID)
}

// HasDamagedContent reports whether the file's content is incomplete, and no repair has recorded that.
func (v *Inventory) HasDamagedContent(file *batch.File) bool {
	if v.lostBlobIDs[file.Content.ID] || v.CountMissingSegments(file.Content) == 0 {
		return false
	}
	// A block can still hold the record of a deleted file after its delete marker has expired.
	mayBeDeleted := v.Blobs[file.Content.ID] == nil && time.Since(file.CreatedAt) > store.EmbeddedMarkerTTL
	writtenAt, _ := ids.Blob.Time(file.Content.ID)
	return !mayBeDeleted || v.mayHaveLostWrite(writtenAt, file.CreatedAt.Add(time.Minute))
}

func (v *Inventory) addMissingSegments(findings *Findings, name, description string, ref batch.BlobRef) {
	findings.Add(Damaged, name, "%d of the %d segments of %s (%s) are missing",
		v.CountMissingSegments(ref), blob.CountSegments(ref), description, ref.ID)
}

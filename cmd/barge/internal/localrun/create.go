package localrun

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
)

// createBatch creates the batch of the pending rows. It stores their input file directly, since an upload would
// validate every row a second time.
func (s *session) createBatch(ctx context.Context) (*api.Batch, error) {
	content := s.store.Blobs.Create(ctx, ids.Blob.New(), disk.Input)
	defer content.Discard()
	var bodies reuse.BodySet
	summary, err := s.plan.writePending(content, &bodies)
	if err != nil {
		return nil, err
	}
	file := &batch.File{
		ID:        ids.File.New(),
		Workspace: caller.Workspace,
		Purpose:   batch.PurposeBatch,
		Summary:   (*batch.InputSummary)(summary),
		CreatedAt: time.Now(),
	}
	file.Content = content.Seal()
	file.Content.HasDistinctRequests = bodies.AreDistinct()
	if err := content.Commit(); err != nil {
		return nil, err
	}
	if err := s.store.Files.Create(ctx, file.ID, file); err != nil {
		return nil, err
	}
	fields, err := json.Marshal(api.BatchFields{InputFileID: file.ID, Dedupe: s.job.Dedupe})
	if err != nil {
		return nil, err
	}
	return api.CreateBatch.Send(ctx, s.rpc, caller, &api.CreateBatchRequest{}, bytes.NewReader(fields))
}

// writePending writes the pending rows to content, and adds them to bodies. It omits their columns, which the
// output takes from the plan.
func (p *plan) writePending(content *blob.Writer, bodies *reuse.BodySet) (*rows.Summary, error) {
	summary := &rows.Summary{Endpoint: p.Endpoint, Verbatim: true}
	models := map[string]int{} // index into summary.Models
	var request []byte
	row := 0
	err := p.lines.ForEachLine(func(text []byte) (err error) {
		row++
		if !p.isPending(row) {
			return nil
		}
		if p.override != nil {
			if text, err = p.override.Apply(text); err != nil {
				return err
			}
		}
		summary.Rows++
		line := rows.ParseLine(text)
		bodies.Add(line)
		modelIndex, isKnown := models[line.Model]
		if !isKnown {
			modelIndex = len(summary.Models)
			models[line.Model] = len(summary.Models)
			summary.Models = append(summary.Models, rows.ModelUse{Name: line.Model, FirstLine: summary.Rows})
		}
		summary.Models[modelIndex].Rows++
		request = line.AppendRequest(request[:0], p.Endpoint)
		return content.WriteLine(summary.Rows, request)
	})
	return summary, err
}

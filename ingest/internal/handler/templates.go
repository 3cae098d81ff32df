package handler

import (
	"context"
	"errors"
	"net/http"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/cron"
	"github.com/barge/barge/shared/ids"
)

// parseSchedule returns nil if fields does not describe a template.
func parseSchedule(fields *api.BatchFields) (*batch.Schedule, error) {
	if fields.Cron == "" {
		if fields.Timezone != "" || fields.SkipIfRunning {
			return nil, api.BadParam("cron", "timezone and skip_if_running need a cron expression.")
		}
		return nil, nil
	}
	schedule, err := cron.Parse(fields.Cron, fields.Timezone)
	if errors.Is(err, cron.ErrZone) {
		return nil, api.BadParam("timezone", "%v.", err)
	}
	if err != nil {
		return nil, api.BadParam("cron", "%v.", err)
	}
	return &batch.Schedule{
		Cron:          fields.Cron,
		Timezone:      schedule.Timezone(),
		SkipIfRunning: fields.SkipIfRunning,
	}, nil
}

// runTemplate creates a run outside the schedule, even of a paused template.
// The run is a create by caller, whichever key owns the template.
func (h *batchHandler) runTemplate(
	ctx context.Context, caller api.Caller, req *api.RunTemplateRequest,
) (*api.Batch, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	template, err := access.ReadBatch(ctx, h.store, caller, req.ID)
	if err != nil {
		return nil, err
	}
	if template.Status != batch.Scheduled {
		return nil, api.Errorf(http.StatusConflict, "invalid_state",
			"Only a template with the status scheduled can be run; %s is %s.", req.ID, template.Status)
	}
	c := newCreation(ids.Batch, caller, req.Idempotency, "run", req.ID)
	return h.createFromDraft(ctx, c, func(_ context.Context, d *draft) error {
		d.record = template.NewRun()
		return nil
	})
}

// readmitTemplate checks that the next tick of a paused template can create a
// run. If it cannot under the template's key but can under caller's, caller's
// key becomes the template's.
func (h *batchHandler) readmitTemplate(ctx context.Context, caller api.Caller, template *batch.Record) error {
	owner, err := h.creator.FindOwner(ctx, template)
	if err == nil {
		err = h.creator.Admit(ctx, owner, new(template.NewRun()))
	}
	if admission.IsRejection(err) && !caller.Admin {
		run := template.NewRun()
		err = h.creator.Admit(ctx, caller, &run)
		if err == nil {
			template.Key = run.Key
			template.AllowedModels = run.AllowedModels
		}
	}
	if !admission.IsRejection(err) {
		return err
	}
	rejection := api.AsError(err)
	rejection.Message = "The template stays paused, because it cannot create a run. " + rejection.Message
	if rejection.Code == admission.CodeKeyRevoked {
		rejection.Message += " Resume it with a key of that workspace, which then owns it."
	}
	return rejection
}

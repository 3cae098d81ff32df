package handler

import (
	"cmp"
	"context"
	"time"

	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/store"
)

// usageHandler reports a workspace's usage and spend.
type usageHandler struct {
	config  *config.Live
	catalog *store.Catalog
	budget  *budget.Ledger
	creator *admission.Creator
}

func (h *usageHandler) get(ctx context.Context, caller api.Caller, req *api.UsageRequest) (*api.UsageReport, error) {
	name := cmp.Or(req.Workspace, caller.Workspace)
	if name == "" {
		return nil, api.BadParam("workspace", "An admin key must name the workspace.")
	}
	workspace := h.config.Get().Workspaces[name]
	if !caller.CanAccess(name) || workspace == nil && name != caller.Workspace {
		return nil, api.NotFound("workspace", name)
	}
	for param, day := range map[string]string{"from": req.From, "to": req.To} {
		if _, err := time.Parse(time.DateOnly, day); day != "" && err != nil {
			return nil, api.BadParam(param, "%s must be a day such as 2027-01-31; got %.40q.", param, day)
		}
	}
	held, err := h.creator.GetUsage(ctx, name) // it syncs the catalog
	if err != nil {
		return nil, err
	}
	report := &api.UsageReport{
		Object:        "usage",
		Workspace:     name,
		BudgetPeriod:  "total",
		SpentUSD:      h.budget.Spent(name, time.Now()).USD(),
		StorageBytes:  held.StoredBytes,
		ActiveBatches: held.ActiveBatchCount,
	}
	if workspace != nil {
		report.BudgetUSD = workspace.BudgetUSD
		if workspace.MaxStorage > 0 {
			report.MaxStorageBytes = &workspace.MaxStorage
		}
		if workspace.MaxActiveBatches > 0 {
			report.MaxActiveBatches = &workspace.MaxActiveBatches
		}
		if workspace.BudgetMonthly {
			report.BudgetPeriod = "month"
		}
	}
	for _, spend := range h.catalog.ListSpend(name) {
		if spend.Day < req.From || req.To != "" && spend.Day > req.To {
			continue
		}
		report.Data = append(report.Data, api.DayUsage{
			Day: spend.Day, Model: spend.Model, Rows: spend.Rows, Usage: api.NewUsage(spend.Usage), CostUSD: spend.Cost.USD(),
		})
	}
	return report, nil
}

package admission

import (
	"context"
	"fmt"
	"net/http"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/rows"
)

// maxProblems limits the rejected models that one error lists.
const maxProblems = 100

// Admit checks record, which has its rows and settings, as a create by caller. It then sets the record's owner and
// execution mode, and limits its priority and completion window to what the configuration allows. It stores nothing.
// An error that satisfies IsRejection persists until the configuration changes.
func (c *Creator) Admit(ctx context.Context, caller api.Caller, record *batch.Record) error {
	cfg := c.Config.Get()
	if err := events.CheckURL(ctx, cfg, record.WebhookURL); err != nil {
		return err
	}
	if err := c.checkModels(cfg, caller, record.Models); err != nil {
		return err
	}
	if err := c.checkReuse(ctx, caller, record); err != nil {
		return err
	}
	if record.CompletionWindow != "" {
		window, err := ResolveWindow(cfg, record.CompletionWindow)
		if err != nil {
			return err
		}
		record.CompletionWindow = window
	}
	cfg.ChooseMode(record)
	if model, upstream := FindModelWithoutLiveCalls(cfg, record); upstream != "" {
		return api.BadParam("execution_mode",
			"The model %q cannot run in proxy mode: its upstream %s allows no live calls (native.live_calls).",
			model, upstream)
	}
	record.Workspace = caller.Workspace
	record.Key = caller.Key
	record.AllowedModels = caller.Models
	record.Priority = min(record.Priority, GetMaxPriority(cfg, caller))
	return nil
}

// checkModels rejects a batch, before any spend, for a row that could never run.
func (c *Creator) checkModels(cfg *config.Config, caller api.Caller, models []rows.ModelUse) error {
	status := http.StatusBadRequest
	var problems []rows.Problem
	for _, model := range models {
		problem := rows.Problem{Line: model.FirstLine}
		_, isRouted := cfg.QueueFor(model.Name)
		switch {
		case !isRouted:
			problem.Code = "model_not_found"
			problem.Message = fmt.Sprintf("no route serves the model %q", model.Name)
		case model.Name != "" && !config.Allows(caller.Models, model.Name):
			status = http.StatusForbidden
			problem.Code = "model_not_allowed"
			problem.Message = fmt.Sprintf("the key %s may not use the model %q", caller.Key, model.Name)
		case c.Budget.IsUnpriced(caller.Workspace, model.Name):
			problem.Code = "model_not_priced"
			problem.Message = fmt.Sprintf("the model %q has no price, so it cannot be used under a budget", model.Name)
		default:
			continue
		}
		problems = append(problems, problem)
		if len(problems) == maxProblems {
			break
		}
	}
	if problems == nil {
		return nil
	}
	rejection := api.AsError(&rows.InvalidError{Problems: problems})
	rejection.Status = status
	rejection.Param = "model"
	return rejection
}

// FindModelWithoutLiveCalls returns a model whose rows need live calls to an upstream
// that forbids them, and that upstream. Both are empty if there is none.
func FindModelWithoutLiveCalls(cfg *config.Config, record *batch.Record) (model, upstream string) {
	for _, use := range record.Models {
		name, isRouted := cfg.QueueFor(use.Name)
		needsLiveCalls := !record.IsNative(use.Name) || record.Native.ProxyRowCounts[use.Name] > 0
		if isRouted && needsLiveCalls && !cfg.Upstreams[name].TakesLiveCalls() {
			return use.Name, name
		}
	}
	return "", ""
}

// GetMaxPriority returns the highest priority that caller may set.
func GetMaxPriority(cfg *config.Config, caller api.Caller) int {
	if workspace := cfg.Workspaces[caller.Workspace]; workspace != nil {
		return workspace.MaxPriority
	}
	return batch.MaxPriority
}

// ResolveWindow validates a completion_window, and raises it to min_completion_window.
func ResolveWindow(cfg *config.Config, text string) (string, error) {
	window, err := batch.ParseWindow(text)
	if err != nil {
		return "", api.BadParam("completion_window", "%v.", err)
	}
	if window < cfg.MinCompletionWindow {
		return batch.FormatWindow(min(cfg.MinCompletionWindow, batch.MaxWindow)), nil
	}
	return text, nil
}

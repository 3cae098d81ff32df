package config

import (
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// MayFallBack reports whether a row of r whose route is primary may run on fallback instead.
func (c *Config) MayFallBack(r *batch.Record, primary, fallback Route) bool {
	workspace := c.Workspaces[r.Workspace]
	switch {
	case r.NoFallback, !Allows(r.AllowedModels, fallback.Model):
		return false
	case r.Endpoint == endpoint.Embeddings && fallback.UpstreamModel != primary.UpstreamModel:
		return false // the vectors of two models are not comparable
	case fallback.Upstream.Type == TypeEcho:
		return false
	default:
		return fallback.Price != nil || workspace == nil || workspace.BudgetUSD == nil
	}
}

// ChooseMode sets r.Native to the models of the new batch r that run in native mode.
func (c *Config) ChooseMode(r *batch.Record) {
	var models []string
	for _, model := range r.Models {
		if name, hasRoute := c.QueueFor(model.Name); hasRoute && !r.Proxy && c.Upstreams[name].Mode == ModeNative {
			models = append(models, model.Name)
		}
	}
	r.Native = nil
	if models != nil {
		r.Native = &batch.Native{Models: models}
	}
}

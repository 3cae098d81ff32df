package localrun

import (
	"fmt"
	"io"
	"slices"

	"github.com/barge/barge/cmd/barge/internal/exit"
	"github.com/barge/barge/cmd/barge/internal/input"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// listRoutes returns a model's route, and then those that its rows fall back to.
func listRoutes(cfg *config.Config, model, url string) (routes []config.Route) {
	for model != "" {
		route, _ := cfg.Route(model) // CheckRoutes has verified the model, and config.Load its fallbacks
		routes = append(routes, route)
		model = route.Fallback
		if url == endpoint.Embeddings {
			break
		}
	}
	return routes
}

// describeRouting writes what the configuration adds to the requests. Keys,
// limits and prices are left out, so that changing them resumes the run.
func describeRouting(w io.Writer, cfg *config.Config, inputSummary *input.Summary) {
	fmt.Fprintln(w, inputSummary.Endpoint)
	for _, model := range inputSummary.Models {
		for _, route := range listRoutes(cfg, model.Name, inputSummary.Endpoint) {
			u := route.Upstream
			fmt.Fprintf(w, "%q %q %d\n", slices.Sorted(slices.Values(u.BaseURLs)), []string{
				route.Model,
				route.UpstreamModel,
				string(u.Type),
				u.APIVersion,
				string(u.ExtraBody),
				u.Server,
				u.MaxTokensField,
				u.Sampling,
			}, u.DefaultMaxTokens)
		}
	}
}

// checkPrices rejects --budget if a model has no price, since the budget could not be enforced.
func (j *Job) checkPrices(inputSummary *input.Summary) error {
	for _, model := range inputSummary.Models {
		for _, route := range listRoutes(j.Config, model.Name, inputSummary.Endpoint) {
			if j.BudgetUSD != nil && route.Price == nil {
				return exit.Invalidf("--budget needs a price for the model %.80q; give it one under `models` in --config",
					route.Model)
			}
		}
	}
	return nil
}

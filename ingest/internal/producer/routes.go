package producer

import (
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
)

// upstreamRoutes decides which models of a batch one upstream serves in proxy mode.
type upstreamRoutes struct {
	config   *config.Config
	upstream string
}

func (r upstreamRoutes) servesModel(model string) bool {
	upstream, _ := r.config.QueueFor(model)
	return upstream == r.upstream && r.config.Upstreams[upstream].TakesLiveCalls()
}

// findProxyModels returns the models of record whose rows start in proxy mode on the upstream.
func (r upstreamRoutes) findProxyModels(record *batch.Record) map[string]bool {
	models := map[string]bool{}
	for _, model := range record.Models {
		if r.servesModel(model.Name) && !record.IsNative(model.Name) {
			models[model.Name] = true
		}
	}
	return models
}

// hasTransferredRows reports whether native mode has transferred rows of record to the upstream.
func (r upstreamRoutes) hasTransferredRows(record *batch.Record) bool {
	if record.Native != nil {
		for model := range record.Native.ProxyRowCounts {
			if r.servesModel(model) {
				return true
			}
		}
	}
	return false
}

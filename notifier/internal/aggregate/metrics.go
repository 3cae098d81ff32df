package aggregate

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/telemetry"
)

// counters holds the metrics of indexed results, so a row that ran twice counts once.
type counters struct {
	config *config.Live

	rows, incomplete, fallbacks, tokens, cost, batches telemetry.Counter
	// pending sums the current group by model, which is cheaper than a metric update for each row.
	pending map[string]*modelCounts
}

type modelCounts struct {
	succeeded, reused, deadLetters, fallbacks int
	incomplete                                batch.IncompleteCounts
	usage                                     batch.Usage
	cost                                      batch.Money
}

// newCounters creates the series of each configured model and each final status.
func newCounters(service telemetry.Service, cfg *config.Live) *counters {
	c := &counters{
		config:     cfg,
		rows:       service.Counter(telemetry.Rows),
		incomplete: service.Counter(telemetry.IncompleteRows),
		fallbacks:  service.Counter(telemetry.Fallbacks),
		tokens:     service.Counter(telemetry.Tokens),
		cost:       service.Counter(telemetry.Cost),
		batches:    service.Counter(telemetry.Batches),
		pending:    map[string]*modelCounts{},
	}
	for _, entry := range cfg.Get().Models {
		c.addCounts(&modelCounts{}, telemetry.LabelRoute.String(entry.Name), telemetry.LabelUpstream.String(entry.Upstream))
	}
	for _, status := range []batch.Status{batch.Completed, batch.Failed, batch.Cancelled, batch.Expired} {
		c.batches.Add(0, telemetry.LabelStatus.String(string(status)))
	}
	return c
}

func (c *counters) addResult(r *result.Result) {
	if r.Skipped() { // counted by addEndedBatch
		return
	}
	counts := c.getPending(r.Model)
	switch {
	case r.Stopped:
	case r.Failed:
		counts.deadLetters++
	case r.IsCopy():
		counts.reused++
	default:
		counts.succeeded++
	}
	counts.incomplete.Add(r.Incomplete)
	if r.Fallback {
		counts.fallbacks++
	}
	counts.usage.Add(r.Usage)
	counts.cost += r.Cost
}

func (c *counters) addCharge(increase result.Charge) {
	counts := c.getPending(increase.Model)
	counts.usage.Add(increase.Usage)
	counts.cost += increase.Cost
}

func (c *counters) getPending(model string) *modelCounts {
	if c.pending[model] == nil {
		c.pending[model] = &modelCounts{}
	}
	return c.pending[model]
}

func (c *counters) flushPending() {
	cfg := c.config.Get()
	for model, counts := range c.pending {
		name, upstream := findRoute(cfg, model)
		c.addCounts(counts, telemetry.LabelRoute.String(name), telemetry.LabelUpstream.String(upstream))
	}
	clear(c.pending)
}

// findRoute returns the name and upstream of the configuration entry that serves model. A
// model's own name comes from a caller, so it cannot be a label value.
func findRoute(cfg *config.Config, model string) (name, upstream string) {
	upstream, _ = cfg.QueueFor(model)
	for _, entry := range cfg.Models {
		if entry.Upstream == upstream && config.Allows([]string{entry.Name}, model) {
			return entry.Name, upstream
		}
	}
	return upstream, upstream // the built-in model, or one that a reload removed
}

func (c *counters) addCounts(counts *modelCounts, route, upstream attribute.KeyValue) {
	add := func(counter telemetry.Counter, n float64, labels ...attribute.KeyValue) {
		if n > 0 || *counts == (modelCounts{}) { // empty counts create the series
			counter.Add(n, append(labels, route, upstream)...)
		}
	}
	add(c.rows, float64(counts.succeeded), telemetry.LabelOutcome.String("succeeded"))
	add(c.rows, float64(counts.reused), telemetry.LabelOutcome.String("reused"))
	add(c.rows, float64(counts.deadLetters), telemetry.LabelOutcome.String("dead_letter"))
	addIncomplete := func(rowCount int, kind string) {
		add(c.incomplete, float64(rowCount), telemetry.LabelKind.String(kind))
	}
	addIncomplete(counts.incomplete.Truncated, string(batch.IncompleteTruncated))
	addIncomplete(counts.incomplete.Empty, string(batch.IncompleteEmpty))
	addIncomplete(counts.incomplete.Refused, string(batch.IncompleteRefused))
	addIncomplete(counts.incomplete.Filtered, string(batch.IncompleteFiltered))
	add(c.fallbacks, float64(counts.fallbacks))
	add(c.tokens, float64(counts.usage.Input), telemetry.LabelType.String("input"))
	add(c.tokens, float64(counts.usage.Cached), telemetry.LabelType.String("cached"))
	add(c.tokens, float64(counts.usage.Output), telemetry.LabelType.String("output"))
	add(c.tokens, float64(counts.usage.Reasoning), telemetry.LabelType.String("reasoning"))
	add(c.cost, counts.cost.USD())
}

func (c *counters) addEndedBatch(status batch.Status, notRunCount, skippedCount int) {
	c.batches.Add(1, telemetry.LabelStatus.String(string(status)))
	c.rows.Add(float64(notRunCount), telemetry.LabelOutcome.String("not_run"))
	c.rows.Add(float64(skippedCount), telemetry.LabelOutcome.String("skipped"))
}

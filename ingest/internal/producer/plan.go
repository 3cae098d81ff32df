package producer

import (
	"context"

	"github.com/barge/barge/ingest/internal/rowplan"
	"github.com/barge/barge/shared/config"
)

type planResult struct {
	cursor *batchCursor
	plan   *rowplan.Plan // nil for input order
}

// startPlan builds a row order for the upstream's prefix cache in the background.
// Unless the build is immediate, the batch starts in input order.
// A plan is only an optimization, so an error does not stop the batch.
func (u *upstreamProducer) startPlan(ctx context.Context, cursor *batchCursor) {
	record := cursor.record
	upstream := u.routes.config.Upstreams[u.routes.upstream]
	if !rowplan.IsApplicable(record, upstream) || u.routes.upstream == config.Echo {
		return
	}
	build := u.planner.NewBuild(record)
	cursor.awaitsPlan = build.IsImmediate
	ctx, cursor.cancelPlan = context.WithCancel(ctx)
	u.backgroundTasks.Go(func() error {
		if record.Preparation != "" {
			// After an error the plan has groups with rows that are not sent, which is only less efficient.
			_, _ = u.reconciler.bus.ScanStoredRows(ctx, record.ID, 0, func(row int) { build.UnsentRows.Set(uint(row)) })
		}
		plan, err := build.Run(ctx, upstream)
		if err != nil && ctx.Err() == nil {
			u.log.Warn("cannot plan the row order; using input order", "batch", record.ID, "error", err)
		}
		select {
		case u.planned <- planResult{cursor: cursor, plan: plan}:
		case <-ctx.Done():
			plan.Close()
		}
		return nil
	})
}

func (u *upstreamProducer) applyPlan(result planResult) {
	cursor := result.cursor
	cursor.awaitsPlan = false
	if result.plan == nil || u.cursors[cursor.record.ID] != cursor || cursor.isExhausted() {
		result.plan.Close()
		return
	}
	cursor.setPlan(result.plan)
}

// closePlan releases the cursor's plan, or stops its build.
func (c *batchCursor) closePlan() {
	if c.cancelPlan != nil {
		c.cancelPlan()
	}
	c.plan.Close()
}

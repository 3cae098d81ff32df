package process

import (
	"context"
	"log/slog"

	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/telemetry"
)

// startTelemetry must precede the services, so that telemetry stops after their last span. isScraped enables the
// Prometheus exporter.
func (p *Process) startTelemetry(ctx context.Context, isScraped bool) (err error) {
	if p.telemetry, err = telemetry.Start(ctx, p.log, isScraped); err == nil {
		p.addCleanup(p.telemetry.Stop)
		p.addCleanup(p.health.register(p.telemetry.ProcessService))
	}
	return err
}

// registerProcessGauges reports the state of the disk and the roles, which all services share.
func (p *Process) registerProcessGauges() {
	p.health.bus.Store(p.env.Bus)
	p.addCleanup(p.telemetry.ProcessService.Observe(p.observeBuffers,
		telemetry.BufferUsed, telemetry.BufferLimit, telemetry.BufferWaiting))
	p.addCleanup(p.telemetry.ProcessService.Observe(func(observe telemetry.Observer) {
		status := p.env.Disk.GetStatus()
		observe(telemetry.DiskFree, float64(status.FreeBytes))
		observe(telemetry.DiskPending, float64(status.PendingBytes))
		if status.Store.LimitBytes > 0 {
			observe(telemetry.JetStreamUsed, float64(status.Store.UsedBytes))
			observe(telemetry.JetStreamLimit, float64(status.Store.LimitBytes))
		}
		observe(telemetry.DiskFull, telemetry.BoolValue(p.env.Disk.Check(disk.Input) != nil))
	}, telemetry.DiskFree, telemetry.DiskFull, telemetry.DiskPending, telemetry.JetStreamUsed, telemetry.JetStreamLimit))
}

func (p *Process) observeBuffers(observe telemetry.Observer) {
	observe(telemetry.BufferLimit, float64(p.env.Config.Get().Limits.BufferBytes))
	for _, usage := range p.env.Buffers.ListUsage() {
		observe(telemetry.BufferUsed, float64(usage.UsedBytes), telemetry.LabelKind.String(usage.Name))
		observe(telemetry.BufferWaiting, float64(usage.WaiterCount), telemetry.LabelKind.String(usage.Name))
	}
}

// newServiceLogger returns a logger that adds serviceName, and the trace id of the batch that an entry names.
func (p *Process) newServiceLogger(serviceName string) *slog.Logger {
	return telemetry.WithTraceIDs(p.log.With("service", serviceName), func(id string) string {
		if record := p.env.Store.Catalog.Active(id); record != nil {
			return record.Trace
		}
		return ""
	})
}

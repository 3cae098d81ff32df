package process

import (
	"maps"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/leader"
	"github.com/barge/barge/shared/telemetry"
)

// healthMetrics is the state behind the metrics that a process exports from its first moment, so that a start that
// waits for NATS raises an alert.
type healthMetrics struct {
	conn             atomic.Pointer[nats.Conn] // nil until NATS has been dialed
	bus              atomic.Pointer[bus.Bus]   // nil until the streams are open
	isReloadRejected atomic.Bool
}

// register exports the metrics until stop is called.
func (m *healthMetrics) register(service telemetry.Service) (stop func()) {
	return service.Observe(func(observe telemetry.Observer) {
		conn := m.conn.Load()
		observe(telemetry.NATSConnected, telemetry.BoolValue(conn != nil && conn.IsConnected()))
		observe(telemetry.ReloadSuccessful, telemetry.BoolValue(!m.isReloadRejected.Load()))
		for role, status := range m.listRoles() {
			label := telemetry.LabelRole.String(role)
			observe(telemetry.RoleLeader, telemetry.BoolValue(status.IsLeader), label)
			observe(telemetry.RoleRestarts, float64(status.RestartCount), label)
		}
	}, telemetry.NATSConnected, telemetry.ReloadSuccessful, telemetry.RoleLeader, telemetry.RoleRestarts)
}

// listRoles includes the required roles of services that this process does not run, so that a role has a series
// after all its processes have died.
func (m *healthMetrics) listRoles() map[string]leader.RoleStatus {
	statuses := map[string]leader.RoleStatus{}
	for _, role := range bus.RequiredRoles {
		statuses[role] = leader.RoleStatus{}
	}
	if b := m.bus.Load(); b != nil {
		maps.Copy(statuses, b.Elector.ListRoles())
	}
	return statuses
}

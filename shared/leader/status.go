package leader

import (
	"maps"
	"sync"
)

// RoleStatus is the state of one role in one process.
type RoleStatus struct {
	IsLeader     bool
	RestartCount int // after an error
}

// statusTable holds the RoleStatus of each role for which the process competes. It is safe for concurrent use.
type statusTable struct {
	mu     sync.Mutex
	byRole map[string]RoleStatus
}

func (t *statusTable) update(role string, change func(*RoleStatus)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byRole == nil {
		t.byRole = map[string]RoleStatus{}
	}
	status := t.byRole[role]
	change(&status)
	t.byRole[role] = status
}

func (t *statusTable) setLeader(role string, isLeader bool) {
	t.update(role, func(status *RoleStatus) { status.IsLeader = isLeader })
}

func (t *statusTable) remove(role string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byRole, role)
}

// ListRoles returns the status of each role for which Lead is running.
func (e *Elector) ListRoles() map[string]RoleStatus {
	e.statuses.mu.Lock()
	defer e.statuses.mu.Unlock()
	return maps.Clone(e.statuses.byRole)
}

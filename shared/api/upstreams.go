package api

// Upstream is the state of one upstream, over all executors.
type Upstream struct {
	Name           string    `json:"name"`
	Type           string    `json:"type"`
	State          string    `json:"state"` // "idle", "working", or the reason for its suspension
	Waiting        *Waiting  `json:"waiting"`
	Concurrency    int       `json:"concurrency"` // the current adaptive limit
	MaxConcurrency int       `json:"max_concurrency"`
	InFlight       int       `json:"in_flight"`
	RowsPerSecond  float64   `json:"rows_per_second"`
	Executors      int       `json:"executors"`
	Replicas       []Replica `json:"replicas"` // by address; empty without an executor
}

// Replica is the state of one server of an upstream, over all executors.
type Replica struct {
	Address string `json:"address"` // without credentials
	// State is "idle", "working", "removed" while its last calls finish, or the reason for its suspension.
	State        string       `json:"state"`
	InFlight     int          `json:"in_flight"`
	Concurrency  int          `json:"concurrency"`    // the current adaptive limit
	Load         *ReplicaLoad `json:"load"`           // nil if the server reports none
	CacheHitRate *float64     `json:"cache_hit_rate"` // of recent prompt tokens, from 0 to 1; nil if unknown
}

// ReplicaLoad is a server's own count of requests, which includes those of other clients.
type ReplicaLoad struct {
	Running int `json:"running"`
	Waiting int `json:"waiting"`
}

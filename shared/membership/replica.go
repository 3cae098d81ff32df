package membership

import "github.com/barge/barge/shared/batch"

// ReplicaState is one executor's view of one replica.
type ReplicaState struct {
	Address  string `json:"address"` // without credentials
	InFlight int    `json:"in_flight,omitzero"`
	Limit    int    `json:"limit,omitzero"`
	// Sequences is InFlight as the server counts it, with one for each choice of each prompt, and PeakSequences its
	// recent maximum. With them, other executors can tell these calls from those of other clients.
	Sequences     int `json:"sequences,omitzero"`
	PeakSequences int `json:"peak_sequences,omitzero"`
	// WaitReason is set while the replica gets no calls except probes.
	WaitReason batch.WaitReason `json:"wait_reason,omitzero"`
	// IsRemoved is set while the last calls to a replica that has left the upstream finish.
	IsRemoved    bool         `json:"removed,omitzero"`
	Load         *ReplicaLoad `json:"load,omitzero"`           // nil if the server reports none
	CacheHitRate *float64     `json:"cache_hit_rate,omitzero"` // of recent prompt tokens, from 0 to 1; nil if unknown
}

// ReplicaLoad is a server's own count of requests, which includes those of other clients.
type ReplicaLoad struct {
	Running int `json:"running"`
	Waiting int `json:"waiting"`
}

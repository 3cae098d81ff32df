package config

import (
	"time"

	"github.com/barge/barge/shared/rows"
)

// Default returns the configuration without a file or variables: the echo model, and no keys.
func Default() *Config {
	return &Config{
		Upstreams:  map[string]*Upstream{Echo: NewUpstream(Echo, TypeEcho)},
		Workspaces: map[string]*Workspace{},
		NATS:       NATS{Replicas: 1},
		Limits:     Limits{Input: rows.DefaultLimits(), ResponseBytes: 16 << 20, BufferBytes: 512 << 20},
		Execution:  Execution{CancelGrace: UntilTimeout, ShutdownGrace: UntilTimeout, AckWait: 10 * time.Second},
	}
}

// NewUpstream returns an upstream with the default settings.
func NewUpstream(name string, upstreamType UpstreamType, baseURLs ...string) *Upstream {
	return &Upstream{
		Name:        name,
		Type:        upstreamType,
		BaseURLs:    baseURLs,
		Discovery:   DiscoveryStatic,
		Timeout:     10 * time.Minute,
		MaxAttempts: 5,
		MaxHold:     24 * time.Hour,
		Stream:      StreamAuto,
		Mode:        ModeProxy,
		Native:      defaultNative(),

		EmbeddingBatchSize: 256,
	}
}

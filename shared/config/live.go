package config

import (
	"sync/atomic"

	"github.com/barge/barge/shared/syncutil"
)

// Live holds the current configuration. Services read it for each decision,
// so that a reload interrupts no work.
type Live struct {
	current  atomic.Pointer[Config]
	reloaded syncutil.Broadcast
}

// NewLive returns a Live whose current configuration is c.
func NewLive(c *Config) *Live {
	live := &Live{}
	live.current.Store(c)
	return live
}

// Get returns the current configuration.
func (l *Live) Get() *Config { return l.current.Load() }

// Set replaces the current configuration, and closes the channel of Reloaded.
func (l *Live) Set(c *Config) {
	l.current.Store(c)
	l.reloaded.Notify()
}

// Reloaded returns a channel that the next Set closes.
func (l *Live) Reloaded() <-chan struct{} { return l.reloaded.Next() }

package config

import (
	"math"
	"time"
)

// UntilTimeout is the default of both grace periods: a call in flight runs until
// it ends or reaches its upstream's timeout, since its response is paid for.
const UntilTimeout time.Duration = math.MaxInt64

// defaultRequestGrace bounds API requests at a shutdown. A client can repeat one at no cost.
const defaultRequestGrace = 30 * time.Second

// RequestShutdownGrace returns how long a shutdown waits for API requests.
func (c *Config) RequestShutdownGrace() time.Duration {
	if c.Execution.ShutdownGrace != UntilTimeout {
		return c.Execution.ShutdownGrace
	}
	return defaultRequestGrace
}

package exit

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// WithInterrupt returns a context that SIGINT or SIGTERM cancels. A second signal exits at once, which loses no stored
// data.
func WithInterrupt(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(Failed)
	}()
	return ctx
}

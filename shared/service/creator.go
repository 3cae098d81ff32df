package service

import "github.com/barge/barge/shared/admission"

// NewCreator returns the admission.Creator of a service that creates batches, or checks that it could.
func (env *Env) NewCreator() *admission.Creator {
	return &admission.Creator{
		Config: env.Config, Store: env.Store, Budget: env.Budget, Disk: env.Disk, Telemetry: env.Telemetry,
		RPC: env.RPC, IsEmbedded: env.Bus.Embedded,
	}
}

// Package telemetry tests traces, metrics and logs as a black box.
package telemetry

// Package cluster tests Barge as separate processes on a NATS cluster of three
// more, while it breaks them. For a long run:
//
//	go test ./e2e/cluster -run TestFaults -timeout 1h -v -faults 200 -seed 7
package cluster

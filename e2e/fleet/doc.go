// Package fleet tests how Barge follows a pool of replicas: DNS discovery, active hours and the backlog metrics.
package fleet

// Package damage tests what the barge binary does with a damaged data directory.
package damage

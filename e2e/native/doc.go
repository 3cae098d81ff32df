// Package native tests native mode as a black box, against a fake provider and a second Barge.
package native

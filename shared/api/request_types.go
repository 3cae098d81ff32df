package api

import "time"

// ByID names the object of an operation.
type ByID struct {
	ID string `json:"id"`
}

// Idempotency distinguishes a repeated create from a new one.
type Idempotency struct {
	IdempotencyKey string `json:"idempotency_key,omitzero"`
	// Retried is true if an SDK marked the request as a retry.
	Retried bool `json:"retried,omitzero"`
}

// ExpiresAfter is OpenAI's setting for a file's TTL.
type ExpiresAfter struct {
	Anchor  string `json:"anchor"`
	Seconds int64  `json:"seconds"`
}

// List is one page of a listing.
type List[T any] struct {
	Object  string  `json:"object"`
	Data    []T     `json:"data"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
	HasMore bool    `json:"has_more"`
}

// NewList returns a page of data. getID returns an element's id.
func NewList[T any](data []T, hasMore bool, getID func(T) string) *List[T] {
	list := &List[T]{Object: "list", Data: data, HasMore: hasMore}
	if len(data) > 0 {
		list.FirstID = new(getID(data[0]))
		list.LastID = new(getID(data[len(data)-1]))
	}
	return list
}

// Deleted confirms a deletion.
type Deleted struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Deleted bool   `json:"deleted"`
}

// OrNull returns a pointer to value, or nil (JSON's null) if it is zero.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Unix returns t in Unix seconds, or nil for the zero time.
func Unix(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.Unix())
}

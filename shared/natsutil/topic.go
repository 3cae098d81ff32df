package natsutil

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/nats-io/nats.go"
)

// Encode returns the JSON of a message or record. It replaces invalid UTF-8, which an
// upstream's error or a file name may contain.
func Encode[T any](value T) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// Topic is a core NATS subject for messages of type T. Delivery is at most once, so a lost
// message may delay work but must never lose any.
type Topic[T any] struct{ Subject string }

// Publish sends value to the current subscribers. It only logs an error.
func (t Topic[T]) Publish(c *Client, value T) {
	data, err := Encode(value)
	if err == nil {
		err = c.Conn.Publish(t.Subject, data)
	}
	if err != nil {
		c.Log.Debug("cannot publish to a topic", "subject", t.Subject, "error", err)
	}
}

// Subscribe calls handle with each value, one at a time, until stop is called.
func (t Topic[T]) Subscribe(c *Client, handle func(T)) (stop func(), err error) {
	sub, err := c.Conn.Subscribe(t.Subject, func(msg *nats.Msg) {
		var value T
		if json.Unmarshal(msg.Data, &value) == nil {
			handle(value)
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}

// Package client submits batches to Barge over NATS, and reads their results.
// It imports no server package.
//
// Connect with a key's name as the user and the key as the password:
//
//	conn, err := nats.Connect(url, nats.UserInfo("ci", key))
//	barge := client.New(conn)
//
// A call lasts as long as its context allows, so give that a deadline: NATS
// does not report a server that dies while it handles a request.
package client

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

const (
	subjectPrefix     = "barge.v1."
	idempotencyHeader = "Idempotency-Key"
	// headerReserveBytes is reserved in a message for its headers.
	headerReserveBytes = 4 << 10
)

// Client is safe for concurrent use.
type Client struct{ conn *nats.Conn }

// New returns a Client on conn, which the caller must close.
func New(conn *nats.Conn) *Client { return &Client{conn: conn} }

// Error is Barge's error reply to a request, with the same fields as over HTTP.
type Error struct {
	Status   int       `json:"-"` // an HTTP status code
	Type     string    `json:"type"`
	Code     string    `json:"code"`
	Message  string    `json:"message"`
	Param    string    `json:"param"`
	Problems []Problem `json:"errors"`
}

func (e *Error) Error() string { return "barge: " + e.Message }

// Problem is one validation error in a batch or its rows.
type Problem struct {
	Line    int    `json:"line"` // 0 if it concerns no single row
	Code    string `json:"code"`
	Message string `json:"message"`
}

type byID struct {
	ID string `json:"id"`
}

func (c *Client) getMaxBodyBytes() int { return int(c.conn.MaxPayload()) - headerReserveBytes }

func newIdempotencyHeader(idempotencyKey string) nats.Header {
	if idempotencyKey == "" {
		return nil
	}
	return nats.Header{idempotencyHeader: {idempotencyKey}}
}

// requestJSON sends request as JSON.
func (c *Client) requestJSON[Reply any](
	ctx context.Context, name string, header nats.Header, request any,
) (*Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return c.requestBytes[Reply](ctx, name, header, body)
}

func (c *Client) requestBytes[Reply any](
	ctx context.Context, name string, header nats.Header, body []byte,
) (*Reply, error) {
	msg, err := c.conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: subjectPrefix + name, Header: header, Data: body})
	if err != nil {
		return nil, fmt.Errorf("barge: %s: %w", name, err)
	}
	if status, err := strconv.Atoi(msg.Header.Get(micro.ErrorCodeHeader)); err == nil {
		var envelope struct {
			Error Error `json:"error"`
		}
		envelope.Error.Status = status
		if err := decode(msg.Data, &envelope); err != nil {
			return nil, err
		}
		return nil, &envelope.Error
	}
	reply := new(Reply)
	if err := decode(msg.Data, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// decode accepts invalid UTF-8 and duplicate names, since an upstream's response is passed on unmodified.
func decode(data []byte, value any) error {
	err := json.Unmarshal(data, value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return fmt.Errorf("barge: read the reply: %w", err)
	}
	return nil
}

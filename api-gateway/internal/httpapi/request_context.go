package httpapi

import (
	"context"
	"io"
	"log/slog"
	"strconv"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/audit"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/rpc"
)

// Dependencies are what every route needs to authenticate, log and invoke operations. A route that reads storage
// directly receives it from the constructor of its Group.
type Dependencies struct {
	Config  *config.Live
	Log     *slog.Logger
	RPC     *rpc.Client
	Buffers *buffer.Pool
}

// RequestContext is the state of one HTTP request.
type RequestContext struct {
	Dependencies

	// HTTP is recycled when the handler returns, so a stream must not use it.
	HTTP fiber.Ctx
	// Context outlives the handler, and is cancelled only when the shutdown grace expires.
	Context context.Context
	// Stopping is closed when a shutdown begins.
	Stopping  <-chan struct{}
	Route     *Route // nil if none matched
	Caller    api.Caller
	RequestID string
	// LoginFailure is set if the request has credentials, and none of them is valid.
	LoginFailure *audit.LoginFailure

	keyDigest config.Digest // of the key that AcceptKey got
	body      *bodyReader
	// releaseMemory ends the reservation of Context. It is nil if there is none, or if a stream has taken it over.
	releaseMemory func()
}

// HandleWithinBuffer calls handle with a Context whose reads of stored data count against limits.buffer_bytes, as
// downloads of c.Caller.
func (c *RequestContext) HandleWithinBuffer(handle Handler) error {
	c.Context, c.releaseMemory = c.Buffers.NewContext(c.Context, buffer.Downloads, c.Caller.Workspace)
	defer func() {
		if c.releaseMemory != nil {
			c.releaseMemory()
		}
	}()
	return handle(c)
}

// ID returns the path's {id}.
func (c *RequestContext) ID() string { return c.HTTP.Params("id") }

// Idempotency returns the request's idempotency key, and whether the SDK marked it as a retry.
func (c *RequestContext) Idempotency() api.Idempotency {
	retries, _ := strconv.Atoi(c.HTTP.Get("X-Stainless-Retry-Count"))
	return api.Idempotency{IdempotencyKey: c.HTTP.Get("Idempotency-Key"), Retried: retries > 0}
}

// QueryInt returns a number from the query, or nil if it is absent.
func (c *RequestContext) QueryInt(name string) (*int, error) {
	text := c.HTTP.Query(name)
	if text == "" {
		return nil, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil, api.BadParam(name, "%s must be a whole number; got %.40q.", name, text)
	}
	return &n, nil
}

// QueryBool returns a flag from the query, which is false if it is absent.
func (c *RequestContext) QueryBool(name string) (bool, error) {
	text := c.HTTP.Query(name, "false")
	flag, err := strconv.ParseBool(text)
	if err != nil {
		return false, api.BadParam(name, "%s must be true or false; got %.40q.", name, text)
	}
	return flag, nil
}

// Respond writes value as the JSON response if err is nil, and otherwise returns err.
func (c *RequestContext) Respond(value any, err error) error {
	if err != nil {
		return err
	}
	data, err := natsutil.Encode(value)
	if err == nil {
		c.writeJSON(data)
	}
	return err
}

func (c *RequestContext) writeJSON(data []byte) {
	response := c.HTTP.Response()
	response.Header.SetContentType(MediaJSON)
	response.SetBodyRaw(data)
}

// Invoke calls op on behalf of c.Caller.
func (c *RequestContext) Invoke[Request, Reply any](op api.Op[Request, Reply], request Request) (*Reply, error) {
	return op.Call(c.Context, c.RPC, c.Caller, request)
}

// InvokeWithBody is Invoke for an operation that also takes a streamed body.
func (c *RequestContext) InvokeWithBody[Request, Reply any](
	op api.Op[Request, Reply],
	request *Request,
	body io.Reader,
) (*Reply, error) {
	reservation := c.Buffers.NewReservation(buffer.Uploads, c.Caller.Workspace)
	defer reservation.Release()
	if err := reservation.GrowTo(c.Context, rpc.EstimateMemory(c.HTTP.Request().Header.ContentLength())); err != nil {
		return nil, err
	}
	return op.Send(c.Context, c.RPC, c.Caller, request, body)
}

// HandleByID returns the handler that runs an operation on the path's {id}.
func HandleByID[Reply any](op api.Op[api.ByID, Reply]) Handler {
	return func(c *RequestContext) error { return c.Respond(c.Invoke(op, api.ByID{ID: c.ID()})) }
}

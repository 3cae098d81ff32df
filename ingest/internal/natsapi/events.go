package natsapi

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"strconv"
)

// maxEventBytes bounds the latency of a page, since events are read one by one.
const maxEventBytes = 128 << 10

type eventsRequest struct {
	Cursor string `json:"cursor"`
}

type eventPage struct {
	Object     string           `json:"object"`
	Data       []jsontext.Value `json:"data"`
	NextCursor string           `json:"next_cursor"`
	HasMore    bool             `json:"has_more"`
}

// listEvents pages through the workspace's stored events. A cursor is a sequence
// number, which a live event carries in its header Nats-Sequence.
func (s *server) listEvents(ctx context.Context, req *request) ([]byte, error) {
	var params eventsRequest
	if err := cmp.Or(req.caller.CheckMember(), req.decode(&params)); err != nil {
		return nil, err
	}
	after, err := strconv.ParseUint(cmp.Or(params.Cursor, "0"), 10, 63)
	if err != nil {
		return nil, newCursorError(params.Cursor)
	}
	page, err := s.events.Read(ctx, req.caller.Workspace, after, min(maxEventBytes, s.getMaxContentBytes()))
	nextCursor := strconv.FormatUint(page.Cursor, 10)
	return encodeReply(&eventPage{Object: "list", Data: page.Events, NextCursor: nextCursor, HasMore: page.HasMore}, err)
}

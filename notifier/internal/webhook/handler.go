package webhook

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rpc"
	"github.com/barge/barge/shared/store"
)

type handler struct {
	records    *store.Store
	deliveries store.Table[delivery]
	config     *config.Live
	secrets    *secret.Store
}

// Serve registers the webhook operations on server. They access only stored records, so a
// standby serves them too.
func Serve(server *rpc.Server, b *bus.Bus, records *store.Store, cfg *config.Live, log *slog.Logger) {
	h := &handler{records: records, deliveries: newDeliveryTable(b), config: cfg, secrets: secret.NewStore(b.State, cfg)}
	api.ListDeliveries.Serve(server, log, api.WithoutBody(h.listDeliveries))
	api.ResendDelivery.Serve(server, log, api.WithoutBody(h.resendDelivery))
	api.GetWebhookSecret.Serve(server, log, api.WithoutBody(h.getSecret))
	api.RotateWebhookSecret.Serve(server, log, api.WithoutBody(h.rotateSecret))
}

func (h *handler) readDeliveries(ctx context.Context, caller api.Caller, batchID string) ([]*delivery, error) {
	record, err := access.ReadBatch(ctx, h.records, caller, batchID)
	if err != nil {
		return nil, err
	}
	return h.deliveries.List(ctx, record.ID+".>")
}

func (h *handler) listDeliveries(
	ctx context.Context,
	caller api.Caller,
	req *api.ByID,
) (*api.List[api.Delivery], error) {
	stored, err := h.readDeliveries(ctx, caller, req.ID)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(stored, func(a, b *delivery) int { return cmp.Compare(a.ID, b.ID) })
	var deliveries []api.Delivery
	for _, d := range stored {
		deliveries = append(deliveries, *h.formatDelivery(caller, d))
	}
	return api.NewList(deliveries, false, func(d api.Delivery) string { return d.ID }), nil
}

func (h *handler) resendDelivery(
	ctx context.Context,
	caller api.Caller,
	req *api.ResendDeliveryRequest,
) (*api.Delivery, error) {
	stored, err := h.readDeliveries(ctx, caller, req.BatchID)
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(stored, func(d *delivery) bool { return d.ID == req.ID })
	if index < 0 {
		return nil, api.NotFound("delivery", req.ID)
	}
	resent, err := h.deliveries.Update(ctx, stored[index].key(), func(d *delivery) error {
		d.beginRound(time.Now())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h.formatDelivery(caller, resent), nil
}

func (h *handler) formatDelivery(caller api.Caller, d *delivery) *api.Delivery {
	target := d.BatchURL
	if caller.Admin {
		target = formatOrigin(d.resolveURL(h.config.Get()))
	}
	return &api.Delivery{
		ID:            d.ID,
		Object:        "webhook_delivery",
		BatchID:       d.BatchID,
		EventID:       d.EventID,
		EventType:     string(d.Type),
		Global:        d.GlobalURLHash != "",
		URL:           api.OrNull(target),
		Status:        d.Status,
		Attempts:      d.Attempts,
		CreatedAt:     d.CreatedAt.Unix(),
		NextAttemptAt: api.Unix(d.NextAttemptAt),
	}
}

func (h *handler) getSecret(ctx context.Context, caller api.Caller, _ *struct{}) (*api.WebhookSecret, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	keyring, err := h.secrets.Get(ctx, caller.Workspace)
	if err != nil {
		return nil, err
	}
	return keyring.ToAPI(), nil
}

func (h *handler) rotateSecret(
	ctx context.Context,
	caller api.Caller,
	req *api.RotateWebhookSecretRequest,
) (*api.WebhookSecret, error) {
	if err := caller.CheckMember(); err != nil {
		return nil, err
	}
	keyring, err := h.secrets.Rotate(ctx, caller.Workspace, req.KeepOld == nil || *req.KeepOld)
	if err != nil {
		return nil, err
	}
	return keyring.ToAPI(), nil
}

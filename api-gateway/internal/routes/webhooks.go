package routes

import (
	"net/http"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
)

var webhooks = httpapi.Group{Name: "Webhooks", Routes: []httpapi.Route{
	{
		Method:   http.MethodGet,
		Path:     "/v1/batches/{id}/deliveries",
		Name:     "listDeliveries",
		Summary:  "List a batch's webhook deliveries with their attempts",
		Response: httpapi.JSON[api.List[api.Delivery]](),
		Handle:   handleByBatchID(api.ListDeliveries),
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/batches/{id}/deliveries/{delivery}/resend",
		Name:     "resendDelivery",
		Summary:  "Send a delivery again",
		Response: httpapi.JSON[api.Delivery](),
		Handle:   resendDelivery,
	},
	{
		Method:   http.MethodGet,
		Path:     "/v1/webhook_secret",
		Name:     "getWebhookSecret",
		Summary:  "Get the secret that signs the workspace's webhooks",
		Response: httpapi.JSON[api.WebhookSecret](),
		Handle:   getWebhookSecret,
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/webhook_secret/rotate",
		Name:     "rotateWebhookSecret",
		Summary:  "Replace the workspace's webhook secret",
		Request:  httpapi.JSON[api.RotateWebhookSecretRequest](),
		Response: httpapi.JSON[api.WebhookSecret](),
		Handle:   rotateWebhookSecret,
	},
}}

func resendDelivery(c *httpapi.RequestContext) error {
	return c.Respond(
		c.Invoke(api.ResendDelivery, api.ResendDeliveryRequest{BatchID: getBatchID(c), ID: c.HTTP.Params("delivery")}),
	)
}

func getWebhookSecret(c *httpapi.RequestContext) error {
	c.HTTP.Set(fiber.HeaderCacheControl, "no-store")
	return c.Respond(c.Invoke(api.GetWebhookSecret, struct{}{}))
}

func rotateWebhookSecret(c *httpapi.RequestContext) error {
	var request api.RotateWebhookSecretRequest
	if err := c.DecodeOptional(&request); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.RotateWebhookSecret, request))
}

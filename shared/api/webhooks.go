package api

// The operations on webhooks, served by every process of the notifier.
var (
	ListDeliveries      = Op[ByID, List[Delivery]]{Name: "deliveries.list"} // of one batch, oldest first
	ResendDelivery      = Op[ResendDeliveryRequest, Delivery]{Name: "deliveries.resend"}
	GetWebhookSecret    = Op[struct{}, WebhookSecret]{Name: "webhook-secret.get"}
	RotateWebhookSecret = Op[RotateWebhookSecretRequest, WebhookSecret]{Name: "webhook-secret.rotate"}
)

// DeliveryStatus is the state of a Delivery.
type DeliveryStatus string

// The statuses of a delivery.
const (
	DeliveryPending   DeliveryStatus = "pending"
	DeliveryDelivered DeliveryStatus = "delivered"
	DeliveryFailed    DeliveryStatus = "failed"
)

// Delivery is the sending of one event to one URL.
type Delivery struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	BatchID   string `json:"batch_id"`
	EventID   string `json:"event_id"` // the webhook-id header
	EventType string `json:"event_type"`
	// Global says that the URL is the operator's. A workspace gets null for
	// those, and an admin only the scheme and host of any URL.
	Global        bool              `json:"global"`
	URL           *string           `json:"url"`
	Status        DeliveryStatus    `json:"status"`
	Attempts      []DeliveryAttempt `json:"attempts"` // oldest first
	CreatedAt     int64             `json:"created_at"`
	NextAttemptAt *int64            `json:"next_attempt_at"`
}

// DeliveryAttempt is one request to a receiver.
type DeliveryAttempt struct {
	At         int64   `json:"at"`
	DurationMS int64   `json:"duration_ms"`
	StatusCode *int    `json:"status_code"` // null without a response
	Error      *string `json:"error"`       // null if it was delivered
}

// ResendDeliveryRequest names a delivery of a batch.
type ResendDeliveryRequest struct {
	BatchID string `json:"batch_id"`
	ID      string `json:"id"`
}

// WebhookSecret is the key that signs a workspace's webhooks.
type WebhookSecret struct {
	Object     string `json:"object"`
	Secret     string `json:"secret"`
	Configured bool   `json:"configured"` // it is webhooks.secret, which only the operator changes
	// OldSecretsExpireAt is when the last secret that was replaced stops signing.
	OldSecretsExpireAt *int64 `json:"old_secrets_expire_at"`
}

// RotateWebhookSecretRequest is the JSON of POST /v1/webhook_secret/rotate.
type RotateWebhookSecretRequest struct {
	KeepOld *bool `json:"keep_old_secret_active_for_24_hours,omitzero"` // default true
}

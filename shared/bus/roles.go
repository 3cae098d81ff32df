package bus

// The names of roles. They are lease keys, which must be the same across a rolling upgrade.
const (
	ProducerRole          = "feeder" // publishes rows
	SchedulerRole         = "scheduler"
	NotifierRole          = "notifier"
	EventPublisherRole    = "announcer"
	LiveEventsRole        = "live-events"
	WebhookDispatcherRole = "webhook-dispatcher"
	WebhookSenderRole     = "webhook-sender"
)

// RequiredRoles lists the roles that need a leader with any configuration.
var RequiredRoles = []string{
	ProducerRole, SchedulerRole, NotifierRole, EventPublisherRole, LiveEventsRole, WebhookDispatcherRole,
	WebhookSenderRole,
}

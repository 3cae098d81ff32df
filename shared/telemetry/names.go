package telemetry

import "go.opentelemetry.io/otel/attribute"

const messagingSystem = "nats"

// Barge's own attributes of spans. The others follow the semantic conventions.
const (
	KeyBatch       attribute.Key = "barge.batch.id"
	KeyBatchStatus attribute.Key = "barge.batch.status"
	KeyRequest     attribute.Key = "barge.request.id"
	KeyEvent       attribute.Key = "barge.event.type"
	keyWorkspace   attribute.Key = "barge.workspace"
	keyPriority    attribute.Key = "barge.batch.priority"
	keyTemplate    attribute.Key = "barge.template.id"
	keyRow         attribute.Key = "barge.row"
	keyModel       attribute.Key = "barge.model"
	keyUpstream    attribute.Key = "barge.upstream"
	keyFallback    attribute.Key = "barge.fallback"
	keyAttempts    attribute.Key = "barge.attempts"
	keyCost        attribute.Key = "barge.cost_usd"
)

// The labels of metrics. Their values come from the configuration or from a
// fixed list, never from a caller. None names a workspace, since /metrics
// takes no key.
const (
	LabelUpstream attribute.Key = "upstream"
	LabelRoute    attribute.Key = "route" // the name of an entry in models, such as "*"
	LabelOutcome  attribute.Key = "outcome"
	LabelKind     attribute.Key = "kind"
	LabelReason   attribute.Key = "reason"
	LabelRole     attribute.Key = "role"
	LabelStatus   attribute.Key = "status"
	LabelType     attribute.Key = "type"
)

// The bucket bounds that the GenAI conventions advise. durationBuckets extends to the default timeout of a call.
var (
	durationBuckets = exponentialBuckets{firstBound: 0.01, factor: 2, count: 17}
	tokenBuckets    = exponentialBuckets{firstBound: 1, factor: 4, count: 14}
)

// Every metric.
var (
	BufferUsed    = Metric{name: "barge.buffer.used", unit: "By", description: "Memory reserved from limits.buffer_bytes."}
	BufferLimit   = Metric{name: "barge.buffer.limit", unit: "By", description: "The value of limits.buffer_bytes."}
	BufferWaiting = Metric{name: "barge.buffer.waiting", unit: "{task}", description: "Tasks that wait for memory."}

	HTTPDuration = Metric{
		name:        "http.server.request.duration",
		unit:        "s",
		description: "Time until the gateway began its response.",
		buckets:     durationBuckets,
	}

	CallDuration = Metric{
		name:        "gen_ai.client.operation.duration",
		unit:        "s",
		description: "Duration of each call to an upstream.",
		buckets:     durationBuckets,
	}
	CallTokens = Metric{
		name:        "gen_ai.client.token.usage",
		unit:        "{token}",
		description: "Input and output tokens of each call that reported its usage.",
		buckets:     tokenBuckets,
	}
	Retries         = Metric{name: "barge.retries", unit: "{call}", description: "Calls after their row's first."}
	Redeliveries    = Metric{name: "barge.redeliveries", unit: "{row}", description: "Rows that NATS delivered again."}
	ControlRequests = Metric{
		name: "barge.upstream.control_requests", unit: "{call}", description: "Calls that test whether an upstream works.",
	}
	Limit = Metric{
		name:        "barge.upstream.limit",
		unit:        "{call}",
		description: "Concurrency limit of this executor.",
	}
	InFlight  = Metric{name: "barge.upstream.in_flight", unit: "{call}", description: "Calls in flight."}
	Suspended = Metric{name: "barge.upstream.held", description: "1 while an upstream is suspended for this reason."}

	Rows           = Metric{name: "barge.rows", unit: "{row}", description: "Rows that have their result."}
	IncompleteRows = Metric{
		name:        "barge.incomplete_rows",
		unit:        "{row}",
		description: "Successful rows with an incomplete response.",
	}
	Fallbacks   = Metric{name: "barge.fallbacks", unit: "{row}", description: "Rows that a fallback model served."}
	Tokens      = Metric{name: "barge.tokens", unit: "{token}", description: "Tokens used, over all attempts."}
	Cost        = Metric{name: "barge.cost.usd", description: "Cost by the configured prices, in US dollars."}
	Batches     = Metric{name: "barge.batches", unit: "{batch}", description: "Batches that have ended."}
	BacklogRows = Metric{
		name:        "barge.backlog.rows",
		unit:        "{row}",
		description: "Rows of unfinished batches that have no result yet.",
	}
	BacklogNativeRows = Metric{
		name:        "barge.backlog.native_rows",
		unit:        "{row}",
		description: "The part of barge.backlog.rows that runs in native mode.",
	}
	BacklogTokens = Metric{
		name:        "barge.backlog.tokens",
		unit:        "{token}",
		description: "Estimated tokens of the rows that have no result yet.",
	}
	BacklogDeadline = Metric{
		name:        "barge.backlog.deadline.timestamp",
		unit:        "s",
		description: "Unix time of the nearest deadline of a batch with rows that have no result yet.",
	}
	BacklogAge = Metric{name: "barge.backlog.age", unit: "s", description: "Age of the oldest unfinished batch."}
	Executors  = Metric{name: "barge.executors", unit: "{executor}", description: "Executors with a recent heartbeat."}
	Deliveries = Metric{name: "barge.webhook.deliveries", unit: "{attempt}", description: "Attempts to deliver a webhook."}

	DiskFree    = Metric{name: "barge.disk.free", unit: "By", description: "Free space in the data directory."}
	DiskFull    = Metric{name: "barge.disk.full", description: "1 while new input is rejected for lack of disk space."}
	DiskPending = Metric{
		name: "barge.disk.pending", unit: "By", description: "Space that the files of unended batches will take.",
	}
	JetStreamUsed = Metric{
		name: "barge.jetstream.storage.used", unit: "By", description: "Storage in use on an external NATS server.",
	}
	JetStreamLimit = Metric{
		name: "barge.jetstream.storage.limit", unit: "By", description: "Storage limit of an external NATS server.",
	}
	NATSConnected = Metric{name: "barge.nats.connected", description: "1 while the process is connected to NATS."}
	RoleLeader    = Metric{name: "barge.role.leader", description: "1 while the process leads the role."}
	RoleRestarts  = Metric{
		name:         "barge.role.restarts",
		unit:         "{restart}",
		description:  "Times that the role has stopped with an error in this process.",
		isCumulative: true,
	}
	ReloadSuccessful = Metric{
		name:        "barge.config.last_reload_successful",
		description: "0 if the latest reload of the configuration was rejected, and otherwise 1.",
	}
	SpansEnded = Metric{
		name:         "barge.spans.ended",
		unit:         "{span}",
		description:  "Sampled spans that have ended.",
		isCumulative: true,
	}
	SpansExported = Metric{
		name:         "barge.spans.exported",
		unit:         "{span}",
		description:  "Spans that the collector accepted.",
		isCumulative: true,
	}
)

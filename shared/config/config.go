// Package config loads and validates Barge's settings, and resolves model names to routes.
package config

import (
	"encoding/json/jsontext"
	"net/http"
	"net/netip"
	"time"

	"github.com/barge/barge/shared/rows"
)

// Config is a validated configuration with every default filled in. It is never
// modified once in use; a reload creates a new one.
type Config struct {
	Upstreams  map[string]*Upstream // by name, which is safe in a subject; includes Echo
	Models     []Model
	Workspaces map[string]*Workspace // by name, which is safe in a subject
	AdminKeys  []Key
	// InactiveKeys is set by a running server, and not by Load.
	InactiveKeys []InactiveKey

	Retention           time.Duration // 0 keeps ended batches until they are deleted
	MinCompletionWindow time.Duration
	PublicURL           string

	Webhooks  Webhooks
	NATS      NATS
	TLS       TLS // of the HTTP listener
	Limits    Limits
	Execution Execution
	Telemetry Telemetry
}

// UpstreamType is the API protocol of an upstream.
type UpstreamType string

// The types of upstream.
const (
	TypeOpenAI    UpstreamType = "openai"
	TypeAzure     UpstreamType = "azure"
	TypeAnthropic UpstreamType = "anthropic"
	TypeEcho      UpstreamType = "echo"
)

// StreamMode is when Barge requests a response as a stream.
type StreamMode string

// The stream modes.
const (
	StreamAuto   StreamMode = "auto" // if the upstream requires it, or closes calls that send nothing for long
	StreamAlways StreamMode = "always"
	StreamNever  StreamMode = "never"
)

// Echo names both the built-in model and the upstream that serves it.
const Echo = "echo"

// DefaultWorkspace holds the key that BARGE_API_KEY sets.
const DefaultWorkspace = "default"

// MaxUSD bounds a price or a budget, far below where sums of money overflow.
const MaxUSD = 1e9

// Upstream is a model server, or several replicas of one.
type Upstream struct {
	Name              string
	Type              UpstreamType
	BaseURLs          []string // as the provider's SDK takes them, without a final slash
	APIKey            string
	APIVersion        string // Azure's api-version; set, it selects the classic deployment paths
	MaxConcurrency    int    // 0 is automatic; see ConcurrencyCeiling
	RequestsPerMinute int
	TokensPerMinute   int
	Timeout           time.Duration
	MaxAttempts       int
	MaxHold           time.Duration  // the maximum suspension during which rows wait instead of failing
	ExtraBody         jsontext.Value // an object, or nil
	Headers           http.Header    // sent with every request; each value may be a secret
	Stream            StreamMode
	// EmbeddingBatchSize is the most inputs in a call that embeddings rows share.
	EmbeddingBatchSize int
	PromptCache        PromptCacheMode

	Discovery   Discovery
	ActiveHours ActiveHours
	// ReservedConcurrency is how many slots of each replica are left to other clients; nil is automatic.
	ReservedConcurrency *int

	Mode   Mode
	Native Native

	// Translation settings; see package translate.
	Server           string
	MaxTokensField   string
	DefaultMaxTokens int
	Sampling         string
}

// Model routes the rows that request a model name.
type Model struct {
	Name          string // "*" matches any run of characters
	Upstream      string
	UpstreamModel string
	Fallback      string
	Price         *Price
}

// Workspace is a team: its keys share files, batches and a budget.
type Workspace struct {
	Name             string
	BudgetUSD        *float64 // nil is no budget
	BudgetMonthly    bool     // the budget resets each calendar month, in UTC
	MaxPriority      int
	MaxStorage       int64 // in bytes; 0 is no limit
	MaxActiveBatches int   // 0 is no limit
	Keys             []Key

	hasDefaultPriority bool // MaxPriority follows from the number of workspaces
}

// Key is a secret that callers present.
type Key struct {
	Name   string
	Secret string
	Models []string // patterns; empty allows every model
	// NATSAccount is an existing account of an external NATS server whose clients call Barge as this key, or empty.
	NATSAccount string
	// Hash replaces Secret in a key that was created through the API.
	Hash *KeyHash
	// ManagesKeys is true for the default key while no other key is configured, since there is no admin key then.
	ManagesKeys bool
}

// Webhooks configures the delivery and the signatures of events.
type Webhooks struct {
	URLs          []string
	Secrets       []string // each one signs, so that a secret can be rotated
	AllowNetworks []netip.Prefix
}

// NATS configures the streams and the connection.
type NATS struct {
	Replicas int
	// AllowLazySync accepts one replica on a server that does not sync every write.
	AllowLazySync   bool
	CredentialsFile string
	TLS             TLS // the listener of the embedded server, or the client of an external one
}

// TLS names PEM files.
type TLS struct {
	CertFile, KeyFile, CAFile string
}

// Limits bounds the size of input and responses, and the use of memory and disk.
type Limits struct {
	Input         rows.Limits
	ResponseBytes int64
	BufferBytes   int64 // for each process; see package buffer
	MinFreeDisk   int64 // 0 is a tenth of the disk, up to 1 GiB
}

// Execution holds the timeouts that apply to every upstream.
type Execution struct {
	CancelGrace   time.Duration // for calls in flight when a batch is cancelled or expires; may be UntilTimeout
	ShutdownGrace time.Duration // for calls in flight at SIGTERM; may be UntilTimeout
	AckWait       time.Duration // until a dead executor's rows go to another
}

// Telemetry holds the settings that have no OTEL_* variable.
type Telemetry struct {
	RecordContent bool // put prompts and responses in spans
}

// @ts-check
// The JSON that the page reads. Times are Unix seconds.

/**
 * @typedef {object} Profile
 * @property {string} key_name
 * @property {boolean} admin
 * @property {boolean} manages_keys
 * @property {string} workspace
 * @property {string[]} workspaces
 * @property {number} max_priority
 * @property {string[]} models
 * @property {boolean} more_models
 * @property {string[]} endpoints
 */

/**
 * The argument of a view. signal aborts when the user navigates away.
 * @typedef {{ profile: Profile, id: string, query: URLSearchParams, signal: AbortSignal }} ViewContext
 */

/**
 * @template T
 * @typedef {{ data: T[], first_id: string | null, last_id: string | null, has_more: boolean }} List
 */

/**
 * @typedef {object} Waiting
 * @property {string} reason
 * @property {string} scope
 * @property {string} message
 * @property {string | null} upstream
 * @property {string | null} model
 * @property {number} since
 * @property {number | null} next_attempt_at
 */
/** @typedef {{ code: string, message: string, count: number }} ErrorCount */
/** @typedef {{ input_tokens: number, output_tokens: number, total_tokens: number }} Tokens */
/**
 * @typedef {{ model: string } & Pick<Batch, 'request_counts' | 'incomplete_counts' | 'usage' | 'cost_usd'>} ModelCounts
 */
/**
 * @typedef {{ cost_usd: number | null, duration_seconds: number, failed_share: number, truncated_share: number }}
 *   Projection
 */
/** @typedef {{ line: number, code: string, message: string }} Problem */

/**
 * @typedef {object} Savings
 * @property {number} duplicate_rows
 * @property {number} duplicate_usd
 * @property {number} reused_rows
 * @property {number} reused_usd
 * @property {number} packed_rows
 * @property {number} cached_tokens
 * @property {number} cache_usd
 */

/**
 * @typedef {object} Batch
 * @property {string} id
 * @property {string} status
 * @property {string} endpoint
 * @property {string} execution_mode
 * @property {{id: string, rows: number, status: string}[]} provider_batches
 * @property {string | null} model
 * @property {string} workspace
 * @property {string} key_name
 * @property {string | null} input_filename
 * @property {Record<string, string> | null} metadata
 * @property {{ total: number, completed: number, failed: number }} request_counts
 * @property {number} not_run_count
 * @property {number} skipped_count
 * @property {{ truncated: number, empty: number, refused: number, filtered: number }} incomplete_counts
 * @property {number} fallback_count
 * @property {number} truncated_prompt_count
 * @property {number} in_flight
 * @property {Tokens} usage
 * @property {number} cost_usd
 * @property {Savings} savings
 * @property {ErrorCount[]} error_summary
 * @property {{ data: { message: string }[] } | null} errors
 * @property {Waiting | null} waiting
 * @property {boolean} paused
 * @property {number} paused_seconds
 * @property {string | null} pause_reason
 * @property {boolean} fallback
 * @property {number} priority
 * @property {number} created_at
 * @property {number | null} in_progress_at
 * @property {number | null} expires_at
 * @property {number | null} completed_at
 * @property {number | null} failed_at
 * @property {number | null} expired_at
 * @property {number | null} cancelled_at
 * @property {ModelCounts[]} by_model
 * @property {{ total_rows: number, projection: Projection | null } | null} pilot
 * @property {string | null} input_batch_id
 * @property {string | null} retry_of
 * @property {string | null} template_id
 * @property {string | null} webhook_url
 * @property {string | null} cron
 * @property {string | null} timezone
 * @property {boolean} skip_if_running
 * @property {string} dedupe
 * @property {string[]} reuse_batch_ids
 * @property {boolean} reuse_previous_run
 * @property {number | null} next_run_at
 */

/** @typedef {{ rows: number, columns: string[], batch_lines: boolean, delimited: boolean, sheets: string[] }} Outline */
/** @typedef {{ custom_id: string, model: string, prompt: string, json?: string }} RowRequest */
/**
 * @typedef {object} PreviewResult
 * @property {RowRequest[]} first_rows
 * @property {boolean} has_all_rows
 * @property {number} row_count
 * @property {number} skipped_count
 * @property {Problem[]} warnings
 * @property {object | null} rejection the content of an error response
 */

/**
 * @typedef {object} BatchSettings
 * @property {{ model?: string, models?: string[], metadata?: Record<string, string>, reuse_batch_ids?: string[],
 *   input_file_id?: string, input_batch_id?: string, sheet?: string, prompt_column?: string, id_column?: string,
 *   template?: string, system?: string, no_header?: boolean, send_extra_fields?: boolean, samples?: number,
 *   limit?: number }} fields those of a create; it has more
 * @property {string} params
 * @property {string} schema
 * @property {boolean} has_options
 * @property {string} input_filename
 */

/**
 * @typedef {{ text: string, finish_reason: string, incomplete: string, extra?: string, fields?: [string, string][] }}
 *   Sample
 */

/**
 * @typedef {object} Row
 * @property {number} row
 * @property {RowRequest} request
 * @property {Sample[]} samples in a list, only one
 * @property {number} sample_count
 * @property {string} incomplete
 * @property {{ code: string, message: string } | null} error
 * @property {string} model
 * @property {string} upstream
 * @property {boolean} fallback
 * @property {number} attempts
 * @property {number} duration_ms
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {string} [json]
 */

/** @typedef {{ data: Row[], next: number | null }} RowPage */
/** @typedef {{ name: string, values: string[] }} SchemaField */
/** @typedef {{ fields: SchemaField[], models: string[], compared_samples: number }} Layout */
/** @typedef {{ model: string, response_count: number, counts: number[][] }} ModelDistribution */

/**
 * @typedef {Pick<Batch, 'id' | 'request_counts' | 'incomplete_counts'> &
 *   { retry_of: string, has_ended: boolean, retry_include?: string[], retry_excludes_failed?: boolean }} RetryNode
 */

/**
 * @typedef {object} Delivery
 * @property {string} id
 * @property {string} event_type
 * @property {string | null} url
 * @property {string} status
 * @property {{ at: number, duration_ms: number, status_code: number | null, error: string | null }[]} attempts
 * @property {number | null} next_attempt_at
 */

/** @typedef {{ day: string, model: string, rows: number, usage: Tokens, cost_usd: number }} DayUsage */
/**
 * @typedef {{ budget_usd: number | null, budget_period: string, spent_usd: number, storage_bytes: number,
 *   max_storage_bytes: number | null, active_batches: number, max_active_batches: number | null,
 *   data: DayUsage[] }} UsageReport
 */

/**
 * @typedef {object} Key
 * @property {string} name
 * @property {string | null} workspace
 * @property {boolean} admin
 * @property {string[]} models
 * @property {'api' | 'configuration'} source
 * @property {string} status
 * @property {number | null} created_at
 * @property {string | null} created_by
 * @property {number | null} expires_at
 * @property {number | null} revoked_at
 */

/**
 * @typedef {object} Upstream
 * @property {string} name
 * @property {string} type
 * @property {string} state
 * @property {Waiting | null} waiting
 * @property {number} concurrency
 * @property {number} max_concurrency
 * @property {number} in_flight
 * @property {number} rows_per_second
 * @property {number} executors
 * @property {Replica[]} replicas
 */

/**
 * @typedef {object} Replica
 * @property {string} address
 * @property {string} state
 * @property {number} in_flight
 * @property {number} concurrency
 * @property {{ running: number, waiting: number } | null} load
 * @property {number | null} cache_hit_rate
 */

export {};

package api

import (
	"context"
	"log/slog"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/audit"
)

var (
	batchFields = []string{"id", "workspace", "status", "priority", "retry_of", "template_id"}
	keyFields   = []string{"id", "workspace", "admin", "models", "expires_at"}
)

// auditedFields lists the operations that change something. Each has the fields of its reply that the audit log
// shows as the "target", none of which may hold a secret or the content of a row.
var auditedFields = map[string][]string{
	CreateBatch.Name:           batchFields,
	CreateBatchFromUpload.Name: batchFields,
	CancelBatch.Name:           batchFields,
	PauseBatch.Name:            batchFields,
	ResumeBatch.Name:           batchFields,
	RetryBatch.Name:            batchFields,
	RunTemplate.Name:           batchFields,
	ChangeBatch.Name:           batchFields,
	DeleteBatch.Name:           {"id"},
	CreateFile.Name:            {"id", "bytes"},
	DeleteFile.Name:            {"id"},
	CreateUpload.Name:          {"id", "bytes"},
	AddUploadPart.Name:         {"id", "upload_id"},
	CompleteUpload.Name:        {"id", "file.id"},
	CancelUpload.Name:          {"id"},
	ResendDelivery.Name:        {"id", "batch_id"},
	RotateWebhookSecret.Name:   {},
	CreateKey.Name:             keyFields,
	ExpireKey.Name:             keyFields,
	RevokeKey.Name:             keyFields,
}

// auditOperation writes the audit line of a successful operation, if it is a change. reply is JSON.
func auditOperation(ctx context.Context, log *slog.Logger, name string, caller Caller, reply []byte) {
	fields, isChange := auditedFields[name]
	if !isChange || !log.Enabled(ctx, slog.LevelInfo) {
		return
	}
	var target []slog.Attr
	for _, field := range fields {
		value := gjson.GetBytes(reply, field)
		if value.Type == gjson.Number {
			target = append(target, slog.Int64(field, value.Int()))
		} else if value.Type != gjson.Null {
			target = append(target, slog.Any(field, value.Value()))
		}
	}
	audit.LogChange(ctx, log, audit.Entry{
		Action: name, KeyName: caller.Key, Workspace: caller.Workspace,
		Details: []slog.Attr{slog.GroupAttrs("target", target...)},
	})
}

package batch

import (
	"time"
)

// The purposes that Barge interprets.
const (
	PurposeBatch  = "batch"
	PurposeOutput = "batch_output"
)

// File is a file as it is stored.
type File struct {
	ID        string  `json:"id"`
	Workspace string  `json:"workspace"`
	Name      string  `json:"name"`
	Purpose   string  `json:"purpose"`
	Content   BlobRef `json:"content"`
	// Summary is what validation found in a file of purpose batch.
	Summary     *InputSummary `json:"summary,omitzero"`
	BatchID     string        `json:"batch_id,omitzero"` // of a file that Barge wrote for a batch
	Fingerprint string        `json:"fingerprint,omitzero"`
	CreatedAt   time.Time     `json:"created_at"`
	ExpiresAt   time.Time     `json:"expires_at,omitzero"`
}

// SetTimestamps sets CreatedAt and ExpiresAt. If ttlSeconds is 0, the file never expires.
func (f *File) SetTimestamps(now time.Time, ttlSeconds int64) {
	f.CreatedAt = now
	if ttlSeconds > 0 {
		f.ExpiresAt = now.Add(time.Duration(ttlSeconds) * time.Second)
	}
}

// Upload is the stored record of a multipart upload.
type Upload struct {
	ID             string             `json:"id"`
	Workspace      string             `json:"workspace"`
	Name           string             `json:"name"`
	Purpose        string             `json:"purpose"`
	Bytes          int64              `json:"bytes"`
	FileTTLSeconds int64              `json:"file_life_secs,omitzero"`
	Parts          map[string]BlobRef `json:"parts,omitzero"`
	FileID         string             `json:"file_id,omitzero"` // once completed
	Cancelled      bool               `json:"cancelled,omitzero"`
	CreatedAt      time.Time          `json:"created_at"`
	ExpiresAt      time.Time          `json:"expires_at"`
}

// Status is the upload's status under OpenAI's names.
func (u *Upload) Status(now time.Time) string {
	switch {
	case u.FileID != "":
		return "completed"
	case u.Cancelled:
		return "cancelled"
	case now.After(u.ExpiresAt):
		return "expired"
	}
	return UploadPending
}

// UploadPending is the status of an upload that accepts parts.
const UploadPending = "pending"

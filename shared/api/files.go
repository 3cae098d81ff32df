package api

import "github.com/barge/barge/shared/batch"

// The operations on files and uploads, served by ingest.
var (
	CreateFile = Op[CreateFileRequest, File]{Name: "files.create"} // the body is the file
	GetFile    = Op[ByID, File]{Name: "files.get"}
	ListFiles  = Op[ListFilesRequest, List[File]]{Name: "files.list"}
	DeleteFile = Op[ByID, Deleted]{Name: "files.delete"}

	CreateUpload   = Op[CreateUploadRequest, Upload]{Name: "uploads.create"}
	AddUploadPart  = Op[ByID, UploadPart]{Name: "uploads.add-part"} // the body is the part
	CompleteUpload = Op[CompleteUploadRequest, Upload]{Name: "uploads.complete"}
	// CreateBatchFromUpload takes an upload's parts as CreateBatch's body.
	CreateBatchFromUpload = Op[UploadedBatchRequest, Batch]{Name: "uploads.create-batch"}
	CancelUpload          = Op[ByID, Upload]{Name: "uploads.cancel"}
)

// CreateFileRequest holds the form's fields. All but Filename may follow the body.
type CreateFileRequest struct {
	Idempotency
	Filename     string        `json:"filename"`
	Purpose      string        `json:"purpose"`
	ExpiresAfter *ExpiresAfter `json:"expires_after,omitzero"`
}

// ListFilesRequest holds the query. A nil Limit is the default.
type ListFilesRequest struct {
	After   string `json:"after,omitzero"`
	Limit   *int   `json:"limit,omitzero"`
	Order   string `json:"order,omitzero"`
	Purpose string `json:"purpose,omitzero"`
}

// File is OpenAI's file object.
type File struct {
	ID            string  `json:"id"`
	Object        string  `json:"object"`
	Bytes         int64   `json:"bytes"`
	CreatedAt     int64   `json:"created_at"`
	ExpiresAt     *int64  `json:"expires_at"`
	Filename      string  `json:"filename"`
	Purpose       string  `json:"purpose"`
	Status        string  `json:"status"`
	StatusDetails *string `json:"status_details"`
}

// NewFile converts a stored file to the API object.
func NewFile(f *batch.File) *File {
	return &File{
		ID: f.ID, Object: "file", Bytes: f.Content.Bytes, CreatedAt: f.CreatedAt.Unix(), ExpiresAt: Unix(f.ExpiresAt),
		Filename: f.Name, Purpose: f.Purpose, Status: "processed",
	}
}

// CreateUploadRequest is the JSON of POST /v1/uploads.
type CreateUploadRequest struct {
	Bytes        int64         `json:"bytes"`
	Filename     string        `json:"filename"`
	MimeType     string        `json:"mime_type"`
	Purpose      string        `json:"purpose"`
	ExpiresAfter *ExpiresAfter `json:"expires_after,omitzero"`
}

// CompleteUploadRequest is the JSON of POST /v1/uploads/{id}/complete, with the id.
type CompleteUploadRequest struct {
	ID      string   `json:"id"`
	PartIDs []string `json:"part_ids"`
	MD5     string   `json:"md5,omitzero"`
}

// UploadedBatchRequest names the parts that hold a create's body.
type UploadedBatchRequest struct {
	Idempotency
	CompleteUploadRequest
}

// Upload is OpenAI's upload object.
type Upload struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int64  `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	ExpiresAt int64  `json:"expires_at"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`
	File      *File  `json:"file"`
}

// UploadPart is OpenAI's upload part object.
type UploadPart struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	CreatedAt int64  `json:"created_at"`
	UploadID  string `json:"upload_id"`
}

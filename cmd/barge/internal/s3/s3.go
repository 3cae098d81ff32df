// Package s3 reads and writes the objects that s3://BUCKET/KEY names, on the server and with the credentials that
// the standard AWS variables give. Only the command line uses it. An error for a missing key is fs.ErrNotExist.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
)

const scheme = "s3://"

// maxCopyBytes is the size of the largest object that S3 copies in one request.
const maxCopyBytes = 5 << 30

// IsURL reports whether path names an object or a prefix.
func IsURL(path string) bool { return strings.HasPrefix(path, scheme) }

// AddSeparator returns url with a final slash, as the prefix of the keys under it.
func AddSeparator(url string) string { return strings.TrimSuffix(url, "/") + "/" }

func splitURL(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, scheme), "/")
	return bucket, key
}

// HasKey reports whether url could name an object, rather than only a bucket or a prefix.
func HasKey(url string) bool {
	_, key := splitURL(url)
	return key != "" && !strings.HasSuffix(key, "/")
}

// call passes request the client, and the bucket and key of url. It explains the error that request returns.
func call(url string, request func(ctx context.Context, client *minio.Core, bucket, key string) error) error {
	client, err := getClient()
	if err != nil {
		return err
	}
	bucket, key := splitURL(url)
	err = request(context.Background(), client, bucket, key)
	response, isResponse := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !isResponse:
		return err
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and their "+
			"permissions for the bucket %s", response.Code, bucket)
	}
	return fmt.Errorf("%s: %s", response.Code, response.Message)
}

// Open returns the content of an object.
func Open(url string) (content io.ReadCloser, err error) {
	err = call(url, func(ctx context.Context, client *minio.Core, bucket, key string) (err error) {
		content, _, _, err = client.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
		return err
	})
	return content, err
}

// Object describes a stored object.
type Object struct {
	ETag string
	Size int64
}

// Stat describes the object at url.
func Stat(url string) (object Object, err error) {
	err = call(url, func(ctx context.Context, client *minio.Core, bucket, key string) error {
		info, err := client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		object = Object{ETag: info.ETag, Size: info.Size}
		return err
	})
	return object, err
}

// List returns the keys under the directory url, relative to it. It omits the markers of directories.
func List(url string) (names []string, err error) {
	err = call(AddSeparator(url), func(ctx context.Context, client *minio.Core, bucket, prefix string) error {
		for info := range client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if info.Err != nil {
				return info.Err
			}
			if !strings.HasSuffix(info.Key, "/") && !strings.HasSuffix(info.Key, "_$folder$") {
				names = append(names, strings.TrimPrefix(info.Key, prefix))
			}
		}
		return nil
	})
	return names, err
}

// CheckWritable starts and aborts an upload to url, which needs the permission to write but changes no object.
func CheckWritable(url string) error {
	return call(url, func(ctx context.Context, client *minio.Core, bucket, key string) error {
		uploadID, err := client.NewMultipartUpload(ctx, bucket, key, minio.PutObjectOptions{})
		if err == nil {
			_ = client.AbortMultipartUpload(ctx, bucket, key, uploadID) // it needs another permission, and holds no data
		}
		return err
	})
}

// Upload replaces the object at url with content. If it fails, the object is unchanged.
func Upload(url string, content *io.SectionReader) error {
	return call(url, func(ctx context.Context, client *minio.Core, bucket, key string) error {
		// Every S3 server verifies an MD5 header, but not all accept a body with signed chunks.
		options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true}
		_, err := client.Client.PutObject(ctx, bucket, key, content, content.Size(), options)
		return err
	})
}

// Copy copies the object at sourceURL, which has sourceSize bytes, without downloading it.
func Copy(sourceURL string, sourceSize int64, destinationURL string) error {
	return call(destinationURL, func(ctx context.Context, client *minio.Core, bucket, key string) (err error) {
		destination := minio.CopyDestOptions{Bucket: bucket, Object: key}
		var source minio.CopySrcOptions
		source.Bucket, source.Object = splitURL(sourceURL)
		if sourceSize > maxCopyBytes {
			_, err = client.ComposeObject(ctx, destination, source)
		} else {
			_, err = client.Client.CopyObject(ctx, destination, source)
		}
		return err
	})
}

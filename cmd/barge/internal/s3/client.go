package s3

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const defaultEndpoint = "https://s3.amazonaws.com"

// getClient returns the client that the environment configures. It sends no request.
var getClient = sync.OnceValues(func() (*minio.Core, error) {
	customEndpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	endpoint, err := url.Parse(cmp.Or(customEndpoint, defaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL must be http:// or https:// and a host, "+
			"with no path; got %q", customEndpoint)
	}
	maxAttempts, _ := strconv.Atoi(os.Getenv("AWS_MAX_ATTEMPTS")) // 0 selects the library's default
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials(listCredentialProviders(customEndpoint != "")),
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: maxAttempts,
	})
})

// listCredentialProviders returns the sources of credentials, in the order in which they are tried. If none has any,
// requests are anonymous.
func listCredentialProviders(hasCustomEndpoint bool) []credentials.Provider {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	hasRole := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != ""
	usesInstanceMetadata := !hasCustomEndpoint && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
	if hasRole || usesInstanceMetadata {
		return append(providers, &credentials.IAM{})
	}
	return providers
}

package s3

import (
	"slices"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// This test only lists providers: it asks none of them for credentials.
func TestInstanceMetadataIsAskedOnlyForAmazonsEndpoint(t *testing.T) {
	for _, name := range []string{
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	} {
		t.Setenv(name, "")
	}
	for _, test := range []struct {
		hasCustomEndpoint bool
		disabled          string
		expected          bool
	}{{expected: true}, {disabled: "true"}, {hasCustomEndpoint: true}} {
		t.Setenv("AWS_EC2_METADATA_DISABLED", test.disabled)
		actual := slices.ContainsFunc(listCredentialProviders(test.hasCustomEndpoint), func(p credentials.Provider) bool {
			_, isRole := p.(*credentials.IAM)
			return isRole
		})
		if actual != test.expected {
			t.Errorf("%+v: got %v", test, actual)
		}
	}
}

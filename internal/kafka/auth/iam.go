package auth

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"

	"loader/internal/secret"
)

const (
	// credentialsTimeout is below kafka.RequestTimeout, so that the provider's error is reported instead
	// of the request's timeout.
	credentialsTimeout = 9 * time.Second
	// minCredentialsLifetime is required for a new connection, since a broker ends the session when the
	// credentials expire.
	minCredentialsLifetime = 5 * time.Minute
)

// IAM authenticates to Amazon MSK with the credentials of the AWS SDK's default chain.
func IAM() *SASLConfig {
	return &SASLConfig{
		Mechanism:   iamMechanism{msk.ManagedStreamingIAM(new(credentialsCache).getCredentials)},
		FailureHint: "the AWS credentials and region, and that their policy allows kafka-cluster:Connect",
	}
}

// iamMechanism annotates the errors of the library's mechanism.
type iamMechanism struct{ sasl.Mechanism }

// Authenticate fails only if the credentials or the region are missing.
func (m iamMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, initialResponse, err := m.Mechanism.Authenticate(ctx, host)
	_, isAccessError := errors.AsType[secret.AccessError](err)
	if err != nil && !isAccessError {
		err = secret.WrapAccessError(kerr.SaslAuthenticationFailed, "%w; set AWS_REGION", err)
	}
	return session, initialResponse, err
}

// credentialsCache reuses only credentials that expire. Others come from a variable or from a file,
// which may be rotated and which the SDK reads only when it loads its configuration.
type credentialsCache struct {
	mu          sync.Mutex
	credentials aws.Credentials
}

func (c *credentialsCache) getCredentials(ctx context.Context) (msk.Auth, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.credentials.CanExpire || time.Until(c.credentials.Expires) < minCredentialsLifetime {
		credentials, err := fetchAWSCredentials(ctx)
		// This error type quotes the output of the process.
		if _, isProcessError := errors.AsType[*processcreds.ProviderError](err); isProcessError {
			return msk.Auth{}, secret.NewAccessError(
				"no AWS credentials: the profile's credential_process failed, or printed something other than credentials")
		}
		if err != nil {
			return msk.Auth{}, secret.NewAccessError(
				"no AWS credentials (%w); give the loader a role, or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err)
		}
		c.credentials = credentials
	}
	current := c.credentials
	return msk.Auth{AccessKey: current.AccessKeyID, SecretKey: current.SecretAccessKey, SessionToken: current.SessionToken}, nil
}

func fetchAWSCredentials(ctx context.Context) (aws.Credentials, error) {
	const regionVariable = "AWS_REGION"
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	awsConfig, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return aws.Credentials{}, err
	}
	// The library's signer has no region parameter: it reads the broker's host name or else this variable.
	// The profile is read here, not at startup, because its file may be mounted later.
	if awsConfig.Region != "" && os.Getenv(regionVariable) == "" {
		if err := os.Setenv(regionVariable, awsConfig.Region); err != nil {
			return aws.Credentials{}, err
		}
	}
	return awsConfig.Credentials.Retrieve(ctx)
}

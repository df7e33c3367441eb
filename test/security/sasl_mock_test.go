package security

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// mockSASL adds a mechanism that kfake does not implement, with Kafka's responses. An error message
// contains the secret, as a real broker's might.
func mockSASL(broker *kfake.Cluster, mechanism string, accept func(message string) bool) {
	broker.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		message := string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		switch accepted := accept(message); {
		case accepted && mechanism == "AWS_MSK_IAM":
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
		case accepted:
		case mechanism == "OAUTHBEARER" && message != "\x01": // The client must acknowledge this before it fails.
			response.SASLAuthBytes = []byte(`{"status":"invalid_token"}`)
		default:
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("refused "+secretMarker)
		}
		return response, nil, true
	})
}

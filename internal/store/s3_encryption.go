package store

import (
	"errors"
	"net/http"

	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/jobcrash/jobcrash/internal/config"
)

var errUnencrypted = errors.New("the server did not confirm that it encrypts the object")

func serverSide(cfg config.S3) (encrypt.ServerSide, error) {
	switch cfg.Encryption {
	case "sse-s3":
		return encrypt.NewSSE(), nil
	case "sse-kms":
		return encrypt.NewSSEKMS(cfg.KMSKey, nil)
	}
	return nil, nil
}

// confirmingTransport fails an upload whose request for encryption the server
// ignored, as versitygw does. The answer to a PUT is the first sign (MinIO gives none
// when a multipart upload begins), so a small object is by then stored in the clear.
type confirmingTransport struct{ next http.RoundTripper }

func (t confirmingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && request.Method == http.MethodPut && response.StatusCode == http.StatusOK &&
		response.Header.Get(encrypt.SseGenericHeader) == "" {
		_ = response.Body.Close()
		return nil, errUnencrypted
	}
	return response, err
}

package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// MUNGE is reached through its commands, since its library would need cgo.
const mungeTimeout = 10 * time.Second

// encode returns a credential of the caller's that only decoder can decode, so
// that the gateway cannot pass it on to Slurm's controller.
func encode(ctx context.Context, decoder, payload string) (string, error) {
	out, err := runMunge(ctx, payload, "munge", "--restrict-uid="+decoder, fmt.Sprint("--ttl=", lifetime.Seconds()))
	return strings.TrimSpace(out), err
}

// decode returns who made a credential, and its payload. munged decodes each only once.
// The error is a refusal if MUNGE rejected the credential, as opposed to giving no answer.
func decode(ctx context.Context, credential string) (uid uint32, payload string, err error) {
	out, err := runMunge(ctx, credential, "unmunge", "--keys=UID")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// The exit status is a munge_err_t.
		switch code := exit.ExitCode(); {
		case code == 15, code == 16:
			err = refusal{http.StatusUnauthorized, "the credential has expired or is from the future; check the clocks"}
		case code == 17:
			err = refusal{http.StatusUnauthorized, "the credential has been used before"}
		case code == 18:
			err = refusal{http.StatusUnauthorized, "the credential is for another account; check gateway.user"}
		case code == 2, code == 3, code >= 8 && code <= 14:
			err = refusal{http.StatusUnauthorized, "the credential is not valid; check that both machines have the same MUNGE key"}
		}
	}
	if err != nil {
		return 0, "", err
	}
	// "UID: name (1000)", an empty line, the payload. Before 0.5.14 there is no --numeric.
	header, payload, _ := strings.Cut(out, "\n")
	number, err := strconv.ParseUint(strings.TrimSuffix(header[strings.LastIndexByte(header, '(')+1:], ")"), 10, 32)
	if err != nil || !strings.HasPrefix(header, "UID:") {
		return 0, "", fmt.Errorf("unmunge printed %.80q in place of a uid", header)
	}
	return uint32(number), strings.TrimPrefix(payload, "\n"), nil
}

func runMunge(ctx context.Context, input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, mungeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s failed (%w): %s", name, err, strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	return string(out), err
}

// checkMunge makes a credential as a user would, and decodes it.
func checkMunge(ctx context.Context, decoder string) error {
	credential, err := encode(ctx, decoder, "jobcrash health")
	if err == nil {
		_, _, err = decode(ctx, credential)
	}
	return err
}

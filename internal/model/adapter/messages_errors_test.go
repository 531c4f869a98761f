package adapter

import (
	"errors"
	"net/http"
	"testing"

	"github.com/muster/muster/workers"
)

func TestMessagesFaultsThatWouldNotPass(t *testing.T) {
	for kind, body := range map[workers.ErrorKind]string{
		workers.KindQuota:   `{"error":{"type":"rate_limit_error","message":"No.","details":{"error_code":"linked_organization_billing_unavailable"}}}`,
		workers.KindRefused: `{"error":{"type":"validationException","message":"No."}}`,
	} {
		m, _ := stubMessages(Config{}, "")
		fault, ok := errors.AsType[*workers.ModelError](m.classify(http.StatusOK, nil, []byte(body)))
		if !ok || fault.Kind != kind {
			t.Errorf("%s gave %+v, want %s", body, fault, kind)
		}
	}
}

package logging

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodIsCutAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := Throttled(slog.New(slog.NewTextHandler(&text, nil)), 1, 3)
		for range 100 {
			log.Info("flood")
		}
		time.Sleep(time.Second) // on the bubble's clock
		log.Info("later")
		if strings.Count(text.String(), "flood") != 3 || !strings.HasSuffix(text.String(), "later dropped=97\n") {
			t.Errorf("the log is:\n%s", &text)
		}
	})
}

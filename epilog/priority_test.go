//go:build linux

package epilog

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyBulkIsLoweredAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var has priority
		p := &pacer{set: func(to priority) { has = to }}
		after := func(pause time.Duration, what string, want priority) {
			t.Helper()
			time.Sleep(pause)
			synctest.Wait()
			p.mu.Lock()
			defer p.mu.Unlock()
			if has != want {
				t.Errorf("%s: the priority is %+v, want %+v", what, has, want)
			}
		}
		p.holdsNode(time.Now())
		gathered, packed := p.evidence(), p.bulk()
		after(2*hookTimeout, "evidence that outlasts the hook", ordinary)
		gathered()
		after(0, "bulk", lowest)
		sent := p.evidence()
		after(0, "more evidence", ordinary)
		sent()
		after(patience, "bulk that has waited", overdue)
		packed()
		after(0, "no work", ordinary)

		p.holdsNode(time.Now())
		p.bulk()
		after(hookTimeout/2, "bulk while the node is held", ordinary)
		after(hookTimeout, "bulk once it is free", lowest)
		p.evidence()
		after(patience, "evidence without end", overdue)
		p.stop()
		p.evidence()
		after(0, "a process that has ended", overdue)
	})
}

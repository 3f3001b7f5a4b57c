package gateway

import "testing"

func TestNobodySeesTheNodesLooks(t *testing.T) {
	for _, c := range []caller{{uid: 1000}, {admin: true}} {
		if c.sees("lab/looks/1000.7/running.n1.7") || !c.sees("lab/1000/7/told/stuck.1.n1.7") {
			t.Errorf("%+v sees a look, or not the job's own folder", c)
		}
	}
}

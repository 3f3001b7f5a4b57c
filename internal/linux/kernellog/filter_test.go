package kernellog

import (
	"slices"
	"testing"
	"time"
)

func excerpt(records ...string) (e Excerpt) {
	boot := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	for _, record := range records {
		e.add(record, boot, boot.Add(time.Minute), boot.Add(2*time.Minute))
	}
	return e
}

func TestOnlyAllowedWordsAreKept(t *testing.T) {
	for message, want := range map[string]string{
		"mce: [Hardware Error]: Machine check events logged":                                               "mce: [Hardware Error]: Machine check events logged",
		"EDAC MC0: 1 UE memory read error on DIMM_A1":                                                      "EDAC MC0: 1 UE memory read error on DIMM_A1",
		"NVRM: Xid (PCI:0000:3b:00): 31, pid=77, name=secret, Ch 00000008, MMU Fault":                      "NVRM: Xid (PCI:0000:3b:00): 31",
		"NVRM: Xid (PCI:0000:3b:00): 79, pid=77, name=a, secret, GPU has fallen off the bus.":              "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus",
		"mlx5_core 0000:5e:00.0 ib0: Link down":                                                            "mlx5_core 0000:5e:00.0 ib0: Link down",
		"infiniband mlx5_0: dump_cqe:272:(pid 77): dump error cqe":                                         "infiniband mlx5_0: dump error cqe",
		"LustreError: 167-0: fs-OST0001-osc-ff: This client was evicted by fs-OST0001; in progress":        "LustreError: fs-OST0001-osc-ff: This client was evicted by fs-OST0001",
		"Lustre: 77:0:(client.c:2:expire()) @@@ Request sent has timed out for slow reply: job:'secret.5'": "Lustre: Request sent has timed out for slow reply",

		"LustreError: 77:0:(file.c:4:ll_open()) secret: cannot open /home/eve/plan":   "",
		"Memory failure: 0x1f: Sending SIGBUS to secret:77 due to hardware memory":    "",
		"Out of memory: Killed process 77 (secret)":                                   "",
		"[Hardware Error[77]: segfault at 0 ip 1 sp 2 error 4 in [Hardware Error]: x": "",
	} {
		var lines []string
		if want != "" {
			lines = []string{"2026-01-02T03:01:30Z " + want}
		}
		if got := excerpt("3,9,90000000,-;" + message + "\n DEVICE=secret\n").Lines; !slices.Equal(got, lines) {
			t.Errorf("%s: kept %q", message, got)
		}
	}
}

func TestOnlyTheKernelsMessagesFromTheJobsTime(t *testing.T) {
	const message = ";mce: [Hardware Error]: Machine check events logged\n"
	for _, header := range []string{"3,9,59000000,-", "3,9,121000000,-", "11,9,90000000,-", "8,9,90000000,-", "3,9,x,-", "3", ""} {
		if got := excerpt(header + message).Lines; got != nil {
			t.Errorf("%q: kept %q", header, got)
		}
	}
	flood := excerpt(slices.Repeat([]string{"3,9,90000000,-" + message}, maxLines+7)...)
	if len(flood.Lines) != maxLines || flood.Dropped != 7 {
		t.Errorf("kept %d and dropped %d", len(flood.Lines), flood.Dropped)
	}
}

package corepattern

import "testing"

func TestKindOf(t *testing.T) {
	for pattern, want := range map[string]Kind{
		"core": File, "/var/jobcrash core": File,
		"|/opt/bin/jobcrash --config /x core %P":   Jobcrash,
		"|/usr/lib/systemd/systemd-coredump %P %u": Systemd,
		"|/usr/share/apport/apport -p%p":           Other, "@/run/systemd/coredump": Other,
	} {
		if got := KindOf(pattern); got != want {
			t.Errorf("%q is of kind %d, not %d", pattern, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	values := map[byte]string{'p': "7", 'e': "..", 'E': "/bin/a", 'h': ""}
	for pattern, want := range map[string]string{"core.%p%": "core.7", "/c/%e/%E": "/c/!./!bin!a", "%%p%z%h": "%p!"} {
		if got := Expand(pattern, values); got != want {
			t.Errorf("%q gives %q, not %q", pattern, got, want)
		}
	}
	if Has("%%p", 'p') || !Has("a%p", 'p') {
		t.Error("Has is wrong about a specifier")
	}
}

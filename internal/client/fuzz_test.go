package client

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/wire"
)

func FuzzHubs(f *testing.F) {
	f.Add("https://a.example:7420/, 127.0.0.1:7420,http://[::1]:1/x")
	f.Fuzz(func(t *testing.T, list string) {
		hubs, err := parseHubs(list)
		if err != nil {
			return
		}
		for _, hub := range hubs {
			if parsed, err := url.Parse(hub); err != nil || parsed.Scheme != "https" && wire.CheckCleartext(parsed.Host) != nil {
				t.Fatalf("a token would go to %q: %v", hub, err)
			}
		}
		// A login saves the list in this form.
		if again, err := parseHubs(strings.Join(hubs, ",")); err != nil || !slices.Equal(again, hubs) {
			t.Fatalf("%q is read again as %q: %v", hubs, again, err)
		}
	})
}

func FuzzNATS(f *testing.F) {
	f.Add("tls://hub:secret@a.example:4222, wss://b.example")
	f.Add("nats://127.0.0.1:4222")
	f.Fuzz(func(t *testing.T, servers string) {
		addresses, encrypted, err := ParseNATS(servers)
		if err != nil {
			return
		}
		joined, err := JoinNATS(addresses, encrypted)
		if err != nil {
			return
		}
		if again, still, err := ParseNATS(joined); err != nil || still != encrypted || len(again) != len(addresses) {
			t.Fatalf("%q is read again as %q: %v", joined, again, err)
		}
	})
}

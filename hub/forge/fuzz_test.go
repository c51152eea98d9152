package forge

import (
	"strings"
	"testing"
)

func FuzzCommand(f *testing.F) {
	f.Add("Looks good.\n/assay merge abc1234\n```\n/assay cancel\n```\n")
	f.Fuzz(func(t *testing.T, body string) {
		if found := parseCommand(body); found.verb != "" && !strings.Contains("\n"+body, "\n/assay ") {
			t.Fatalf("found %+v", found)
		}
		// No text can break out of a fence that is longer than any of its own.
		fence := strings.Repeat("`", 3+strings.Count(body, "`"))
		if found := parseCommand(fence + "\n" + body + "\n" + fence); found.verb != "" {
			t.Fatalf("quoted, it gives %+v", found)
		}
	})
}

func FuzzAddress(f *testing.F) {
	f.Add("https://forge.example:3000/git/owner/name.git/")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		// Both become segments of the API's paths.
		for _, segment := range []string{address.Owner, address.Name} {
			if strings.Trim(segment, ".") == "" || strings.ContainsAny(segment, "/?#%") || address.Site.User != nil {
				t.Fatalf("read as %+v", address)
			}
		}
	})
}

package runner

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func converted(text string, chunk int) (events []goEvent) {
	converter := testText{emit: func(event goEvent) { events = append(events, event) }}
	for part := range slices.Chunk([]byte(text), chunk) {
		_, _ = converter.Write(part)
	}
	converter.end()
	return events
}

// sinceGo127 has an error's marks, and a log line with an escaped colour.
const sinceGo127 = "\x16=== RUN   TestA\n\x0f    a_test.go:3: no\x0e\n    a_test.go:4: \x1b\x1b[1m\n\x16--- FAIL: TestA (0.00s)\n\x16FAIL\n"

func TestTheMarksOfGo127StayOutOfTheLog(t *testing.T) {
	t.Parallel()
	want := []goEvent{
		{Action: "run", Test: "TestA"},
		{Action: "output", Test: "TestA", Output: "=== RUN   TestA\n"},
		{Action: "output", Test: "TestA", Output: "    a_test.go:3: no\n"},
		{Action: "output", Test: "TestA", Output: "    a_test.go:4: \x1b[1m\n"},
		{Action: "output", Test: "TestA", Output: "--- FAIL: TestA (0.00s)\n"},
		{Action: "fail", Test: "TestA"},
		{Action: "output", Output: "FAIL\n"},
	}
	if got := converted(sinceGo127, 5); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzTestText(f *testing.F) {
	f.Add(sinceGo127, uint8(0))
	f.Add("=== RUN   T\n=== RUN   T/é\n--- FAIL: T (0.00s)\n    --- FAIL: T/é (0.00s)\n\xffFAIL\n", uint8(2))
	f.Fuzz(func(t *testing.T, text string, chunk uint8) {
		text = text[:min(len(text), maxLineBytes)]
		whole := converted(text, len(text)+1)
		if inParts := converted(text, int(chunk)+1); !slices.Equal(whole, inParts) {
			t.Fatalf("whole it gives %+v, and in parts %+v", whole, inParts)
		}
		for _, event := range whole {
			if !utf8.ValidString(event.Test+event.Output) || event.Action == "pass" && !strings.Contains(text, "PASS:") {
				t.Fatalf("it gives %+v", event)
			}
		}
	})
}

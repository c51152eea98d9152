package upgrade

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/assay/assay/internal/e2e/rig"
)

// missing names something that an earlier JSON answer held and a later one
// lacks, or is empty. The later one may have more fields and more items.
func missing(then, now any) string {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			// A change's version is a digest of the whole answer, new fields included.
			if lost := missing(value, fields[name]); lost != "" && name != "version" {
				return "." + name + lost
			}
		}
	case []any:
		items, _ := now.([]any)
		for i, item := range then {
			for len(items) > 0 && missing(item, items[0]) != "" {
				items = items[1:]
			}
			if len(items) == 0 {
				return fmt.Sprintf("[%d], which was %v", i, item)
			}
			items = items[1:]
		}
	default:
		if then != nil && inUTC(then) != inUTC(now) {
			return fmt.Sprintf(", which was %v and is %v", then, now)
		}
	}
	return ""
}

// inUTC is a value's text, with a time moved out of the machine's zone.
func inUTC(value any) string {
	text := fmt.Sprint(value)
	if moment, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return moment.UTC().Format(time.RFC3339Nano)
	}
	return text
}

func TestAnAnswerMayGainButNotLose(t *testing.T) {
	t.Parallel()
	const earlier = `{"items": [{"id": 2, "at": "2020-01-01T12:00:00Z"}, {"id": 1}]}`
	for later, whole := range map[string]bool{
		`{"items": [{"id": 3}, {"id": 2, "at": "2020-01-01T13:00:00+01:00", "new": true}, {"id": 1}]}`: true,
		`{"items": [{"id": 2, "at": "2020-01-01T13:00:00Z"}, {"id": 1}]}`:                              false,
		`{"items": [{"id": 2, "at": "2020-01-01T12:00:00Z"}]}`:                                         false,
		`{"items": [{"id": 2}, {"id": 1}]}`:                                                            false,
	} {
		var then, now any
		rig.Must(t, json.Unmarshal([]byte(earlier), &then))
		rig.Must(t, json.Unmarshal([]byte(later), &now))
		if lost := missing(then, now); (lost == "") != whole {
			t.Errorf("%s has lost %q", later, lost)
		}
	}
}

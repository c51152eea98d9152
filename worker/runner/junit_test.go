package runner

import (
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/internal/proof"
)

func TestALatin1ReportIsReadAndADisabledTestIsNoPass(t *testing.T) {
	t.Parallel()
	report := `<?xml version="1.0" encoding="ISO-8859-1"?><testsuite><testcase name="caf` + "\xe9" + `" status="run"/>
		<testcase name="DISABLED_a" status="notrun"/><testcase name="b" status="disabled"/></testsuite>`
	var attempt proof.Attempt
	err := readJUnit(strings.NewReader(report), &attempt)
	if err != nil || attempt.TestsPassed != 1 || !slices.Equal(attempt.Skipped, []string{"DISABLED_a", "b"}) {
		t.Errorf("got %+v, %v", attempt, err)
	}
}

func TestAFailureKeepsThePositionThatItsReportGives(t *testing.T) {
	t.Parallel()
	const report = `<testsuite><testcase name="a" file="spec/a.rb" line="7"><failure>no</failure></testcase></testsuite>`
	var attempt proof.Attempt
	if err := readJUnit(strings.NewReader(report), &attempt); err != nil || len(attempt.Failures) != 1 || attempt.Failures[0].Output != "no\nat spec/a.rb:7\n" {
		t.Errorf("got %+v, %v", attempt, err)
	}
}

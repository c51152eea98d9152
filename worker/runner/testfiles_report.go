package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/assay/assay/internal/proof"
)

// reportedFile is a file's entry in jest's JSON report, which vitest and the pytest hook write too.
type reportedFile struct {
	Name, Status string
	// Message says why the file failed outside any test.
	Message            string
	StartTime, EndTime float64
	Tests              []reportedTest `json:"assertionResults"`
}

type reportedTest struct {
	FullName, Title, Status string
	FailureMessages         []string
}

func readFileReport(done *execution) ([]reportedFile, error) {
	file, err := done.Exchange.Open(reportFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("something ended the process")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeFileReport(file)
}

func decodeFileReport(file io.Reader) ([]reportedFile, error) {
	var report struct{ TestResults []reportedFile }
	if err := json.NewDecoder(io.LimitReader(file, maxReportBytes)).Decode(&report); err != nil {
		return nil, fmt.Errorf("its report cannot be read: %w", err)
	}
	return report.TestResults, nil
}

// path is the file's, from the repository's root.
func (f reportedFile) path() string { return strings.TrimPrefix(f.Name, Root+"/") }

// countFiles adds to an attempt what a step's files reported.
func (g *gateRun) countFiles(step proof.Step, files []reportedFile, attempt *proof.Attempt) {
	unloaded := ""
	for _, file := range files {
		attempt.TestMillis += int64(max(file.EndTime-file.StartTime, 0))
		fail := func(test, title string, messages ...string) {
			if len(attempt.Failures) < maxFailures {
				var output excerpt
				fmt.Fprint(&output, ansi.Strip(strings.Join(messages, "\n")))
				attempt.Failures = append(attempt.Failures, proof.Failure{Test: test, Output: output.String(), Reproduce: g.reproduceFile(file.path(), title)})
			}
		}
		failedBefore := attempt.TestsFailed
		for _, test := range file.Tests {
			name := strings.TrimSpace(test.FullName)
			if step.Name == proof.Rest {
				name = file.path() + ": " + name
			}
			switch test.Status {
			case "passed":
				attempt.TestsPassed++
			case "failed":
				attempt.TestsFailed++
				fail(name, test.Title, test.FailureMessages...)
			default:
				attempt.Skipped = append(attempt.Skipped, name)
			}
		}
		if file.Status == "failed" && attempt.TestsFailed == failedBefore {
			unloaded = cmp.Or(file.path(), "a file with no name")
			// A failed hook of an inner suite leaves vitest's report without a message.
			fail("", "", cmp.Or(file.Message, "a hook failed: see the log"))
		}
	}
	switch {
	case attempt.TestsFailed > 0:
		attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeTestFailed, "%d of its tests failed", attempt.TestsFailed)
	case unloaded != "":
		attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeTestFailed, "%s failed outside any test", unloaded)
	case attempt.Outcome.Green() && attempt.TestsPassed == 0:
		attempt.Outcome = proof.Empty
	}
}

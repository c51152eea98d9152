package runner

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/worker/sandbox"
)

const maxReportBytes = 256 << 20

// written lists the regular files that a script made or changed and that match the patterns.
func (e *execution) written(patterns contract.Globs) (paths []string, err error) {
	err = sandbox.Walk(e.Tree.Top(), func(path string, entry fs.DirEntry) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && patterns.Match(path) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// readReports counts the tests of the gate's JUnit reports.
func (g *gateRun) readReports(done *execution, attempt *proof.Attempt) error {
	reports, err := done.written(contract.Globs{g.JUnit})
	if err != nil {
		return err
	}
	var problem error
	if len(reports) == 0 {
		problem = fmt.Errorf("it wrote no JUnit report at %s", g.JUnit)
	}
	for _, report := range reports {
		file, err := done.Tree.Open(report)
		if err == nil {
			err = readJUnit(io.LimitReader(file, maxReportBytes), attempt)
			file.Close()
		}
		if err != nil {
			problem = fmt.Errorf("its JUnit report %s cannot be read: %w", report, err)
		}
	}
	switch {
	case attempt.TestsFailed > 0:
		attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeTestFailed, "%d tests failed", attempt.TestsFailed)
	case attempt.Outcome.Red():
	case problem != nil:
		attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeReportInvalid, "exited with status 0, but %v", problem)
	case attempt.TestsPassed == 0 && g.Runner == contract.Command:
		attempt.Outcome, attempt.Reason = proof.Failed, proof.Reasonf(proof.CodeNoTestPassed, "its JUnit report has no test that passed")
	case attempt.TestsPassed == 0:
		attempt.Outcome = proof.Empty
	}
	return nil
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type junitCase struct {
	Name     string         `xml:"name,attr"`
	Class    string         `xml:"classname,attr"`
	File     string         `xml:"file,attr"`
	Line     string         `xml:"line,attr"`
	Status   string         `xml:"status,attr"`
	Failures []junitProblem `xml:"failure"`
	Errors   []junitProblem `xml:"error"`
	Skipped  *junitProblem  `xml:"skipped"`
	Stdout   string         `xml:"system-out"`
	Stderr   string         `xml:"system-err"`
}

// readJUnit adds a report's tests to an attempt, holding one test at a time.
func readJUnit(report io.Reader, attempt *proof.Attempt) error {
	decoder := xml.NewDecoder(unicode.UTF8.NewDecoder().Reader(report))
	// Tools declare other encodings too, truly or not. A byte that is not UTF-8 must not cost the report.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for suites := false; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && suites {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errors.New("it has no test suite")
		} else if err != nil {
			return err
		}
		start, _ := token.(xml.StartElement)
		var test junitCase
		switch start.Name.Local {
		case "testsuites", "testsuite":
			suites = true
			continue
		case "testcase":
			err = decoder.DecodeElement(&test, &start)
		case "error", "failure":
			// A suite that failed to load has these outside any test.
			test.Errors = make([]junitProblem, 1)
			err = decoder.DecodeElement(&test.Errors[0], &start)
		default:
			continue
		}
		if err != nil {
			return err
		}
		test.count(attempt)
	}
}

func (c junitCase) count(attempt *proof.Attempt) {
	name := c.Name
	if c.Class != "" && c.Class != c.Name {
		name = c.Class + "." + c.Name
	}
	problems := append(c.Failures, c.Errors...)
	switch {
	case len(problems) > 0:
		if attempt.TestsFailed++; len(attempt.Failures) < maxFailures {
			var output excerpt
			for _, problem := range problems {
				if !strings.Contains(problem.Text, problem.Message) {
					fmt.Fprintln(&output, problem.Message)
				}
				fmt.Fprintln(&output, strings.TrimSpace(problem.Text))
			}
			fmt.Fprint(&output, c.Stdout, c.Stderr)
			// A position in the failure's own words is the better one, and comes first.
			if c.File != "" && c.Line != "" && !strings.Contains(output.String(), c.File) {
				fmt.Fprintf(&output, "at %s:%s\n", c.File, c.Line)
			}
			attempt.Failures = append(attempt.Failures, proof.Failure{Test: name, Output: output.String()})
		}
	// GoogleTest and CTest mark a disabled test by its status alone.
	case c.Skipped != nil, c.Status == "notrun", c.Status == "disabled":
		if len(attempt.Skipped) < maxSkipped {
			attempt.Skipped = append(attempt.Skipped, name)
		}
	default:
		attempt.TestsPassed++
	}
}

package runner

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/internal/contract"
	"github.com/assay/assay/internal/proof"
)

func FuzzJUnit(f *testing.F) {
	f.Add(`<?xml version="1.0" encoding="latin1"?><testsuites><testsuite><error message="m"/><testcase name="a" classname="c"><failure message="m">text</failure>` +
		`<system-out><![CDATA[out]]></system-out></testcase><testcase name="b"><skipped/></testcase><testcase name="c" status="run"/></testsuite></testsuites>`)
	f.Fuzz(func(t *testing.T, report string) {
		var attempt proof.Attempt
		_ = readJUnit(strings.NewReader(report), &attempt)
		if attempt.TestsPassed+len(attempt.Skipped) > strings.Count(report, "testcase") || len(attempt.Failures) != min(attempt.TestsFailed, maxFailures) {
			t.Fatalf("read as %+v", attempt)
		}
	})
}

// streamed is what the output of go test, written so many bytes at a time, says of the package "m".
func streamed(t *testing.T, output []byte, chunk int) (attempts []proof.Attempt) {
	g := &gateRun{run: &run{Request: Request{Output: t.TempDir()}}}
	g.Timeout, g.Limits.Log = time.Hour, 1<<10
	batch := goBatch{dir: ".", packages: []goPackage{{Step: proof.Step{Unit: proof.Unit{Name: "."}}, importPath: "m"}}}
	stream := newGoStream(g, batch, func(error) {}, func(_ goPackage, attempt proof.Attempt) {
		attempt.Millis, attempt.TestMillis = 0, 0
		attempts = append(attempts, attempt)
	})
	defer stream.close()
	for part := range slices.Chunk(output, chunk) {
		_, _ = stream.Write(part)
	}
	if _, err := stream.end(&execution{}); err != nil {
		t.Fatal(err)
	}
	return attempts
}

func FuzzGoTestStream(f *testing.F) {
	events := func(lines ...string) []byte {
		return []byte(`{"Package":"m",` + strings.Join(lines, "}\n"+`{"Package":"m",`) + "}\n")
	}
	f.Add(events(`"Action":"run","Test":"T"`, `"Action":"pass","Test":"T"`, `"Action":"output","Output":"PASS\n"`, `"Action":"pass","Elapsed":0.1`), uint8(7))
	f.Add(events(`"Action":"run","Test":"T"`, `"Action":"run","Test":"T/a"`, `"Action":"fail","Test":"T/a"`, `"Action":"fail","Test":"T"`, `"Action":"fail"`), uint8(0))
	f.Add(events(`"Action":"run","Test":"T"`, `"Action":"output","Output":"panic: test timed out after 1s"`, `"Action":"pass"`), uint8(200))
	f.Add(events(`"Action":"build-output","ImportPath":"m","Output":"# m\n"`, `"Action":"fail","FailedBuild":"m"`), uint8(3))
	f.Fuzz(func(t *testing.T, output []byte, chunk uint8) {
		whole, inParts := streamed(t, output, len(output)+1), streamed(t, output, int(chunk)+1)
		if len(whole) != 1 || !bytes.Equal(proof.Encode(whole), proof.Encode(inParts)) {
			t.Fatalf("whole it gives %+v, and in parts %+v", whole, inParts)
		}
		if a := whole[0]; a.Outcome.Green() && a.TestsFailed > 0 || a.Outcome == proof.Passed && a.TestsPassed == 0 {
			t.Fatalf("green with %+v", a)
		}
	})
}

func FuzzFileReport(f *testing.F) {
	f.Add(`{"testResults": [{"name": "/work/a.test.js", "status": "failed", "startTime": 1, "endTime": 2, "assertionResults": [
		{"fullName": "a b", "title": "b", "status": "failed", "failureMessages": ["\u001b[31mno"]}, {"status": "passed"}, {"status": "todo"}]}]}`)
	f.Add(`{"testResults": [{"status": "failed"}]}`)
	f.Fuzz(func(t *testing.T, report string) {
		files, err := decodeFileReport(strings.NewReader(report))
		if err != nil {
			return
		}
		attempt := proof.Attempt{Outcome: proof.Passed}
		g := &gateRun{Gate: contract.Gate{Runner: contract.Jest, Dir: "."}}
		g.countFiles(proof.Step{}, files, &attempt)
		failed := slices.ContainsFunc(files, func(file reportedFile) bool {
			return file.Status == "failed" || slices.ContainsFunc(file.Tests, func(test reportedTest) bool { return test.Status == "failed" })
		})
		if failed != attempt.Outcome.Red() {
			t.Fatalf("read as %+v", attempt)
		}
	})
}

func FuzzLFSPointer(f *testing.F) {
	f.Add("version https://git-lfs.github.com/spec/v1\r\next-0-a b\noid " + string(proof.DigestOf(nil)) + "\nsize 12\n")
	f.Fuzz(func(t *testing.T, pointer string) {
		// The digest becomes a path.
		if match := lfsPointer.FindStringSubmatch(pointer); match != nil {
			if size, err := strconv.ParseInt(match[2], 10, 64); err != nil || size < 0 || !proof.Digest(match[1]).Valid() {
				t.Fatalf("read as %q", match[1:])
			}
		}
	})
}

func FuzzRegistries(f *testing.F) {
	f.Add("https://user:p%40ss@registry.example/npm http://:token@127.0.0.1:8080/")
	refusal := regexp.MustCompile(`^entry \d+ of ASSAY_REGISTRIES (is not a URL|is not https|has no credential)`)
	f.Fuzz(func(t *testing.T, text string) {
		registries, err := parseRegistries(text)
		if _, coded := errors.AsType[*proof.Error](err); err != nil && (!coded || !refusal.MatchString(err.Error())) {
			t.Fatalf("refused as %v", err)
		}
		for _, r := range registries {
			if r.address.User != nil || r.address.RawQuery != "" || !strings.HasSuffix(r.address.Path, "/") {
				t.Fatalf("read as %#v", r.address)
			}
		}
	})
}

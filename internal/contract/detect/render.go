package detect

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/contract"
)

const header = `# The gates that keep main green. "assay verify" runs the tests that a change can
# affect, and the merge queue runs them all. Every field is described in
# https://github.com/assay/assay/blob/main/docs/contract.md
version: 1
`

const footer = `  # Any command can be a gate. It passes by exiting 0.
  # - name: lint
  #   run: make lint
`

var (
	plainScalar = regexp.MustCompile(`^(?:--?)?[\pL\pN_./][\pL\pN_./= &-]*$`)
	notInName   = regexp.MustCompile(`[^\pL\pN_.]+`)
	shellWord   = regexp.MustCompile(`^[\w./=:@+-]+$`)
)

func render(suites []suite) []byte {
	out := []byte(header)
	var tools, protected []string
	for _, s := range suites {
		tools, protected = append(tools, s.tools...), append(protected, s.protected...)
	}
	if len(protected) > 0 {
		out = fmt.Appendf(out, "protected: %s # what the gates run, so an edit needs an operator\n", list(protected))
	}
	if slices.Sort(tools); len(tools) > 0 {
		out = fmt.Appendf(out, "sandbox:\n  tools: %s\n", list(slices.Compact(tools)))
	}
	out = append(out, "gates:\n"...)
	taken := map[string]bool{}
	for _, s := range suites {
		set := func(key, value string, written bool) {
			if written {
				out = fmt.Appendf(out, "    %s: %s\n", key, value)
			}
		}
		out = fmt.Appendf(out, "  - name: %s\n", scalar(s.uniqueName(taken)))
		set("runner", string(s.Runner), s.Runner != contract.Command)
		set("dir", scalar(s.Dir), s.Dir != ".")
		set("run", scalar(s.Run), s.Run != "")
		set("args", list(s.Args), len(s.Args) > 0)
		set("tests", list(s.Tests), len(s.Tests) > 0)
		set("env", mapping(s.Env), len(s.Env) > 0)
		if b := s.Bootstrap; b != nil {
			set("bootstrap", "# the only step with network; it sees only its inputs, and is cached on them", true)
			set("  dir", scalar(b.Dir), b.Dir != s.Dir)
			set("  run", script(b.Run, "        "), true)
			set("  inputs", list(b.Inputs), true)
		}
		set("prepare", script(s.Prepare, "      "), s.Prepare != "")
	}
	return append(out, footer...)
}

func (s suite) uniqueName(taken map[string]bool) string {
	base := cmp.Or(string(s.Runner), "test")
	if s.Dir != "." {
		base += "-" + fmt.Sprintf("%.28s", notInName.ReplaceAllString(s.Dir, "-"))
	}
	name := base
	for n := 2; taken[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") && !strings.HasSuffix(text, " ") {
		return text
	}
	return strconv.Quote(text)
}

// script writes each command of a chain on its own line.
func script(command, indent string) string {
	if !strings.Contains(command, "\n") {
		return scalar(command)
	}
	return "|" + strings.ReplaceAll("\n"+command, "\n", "\n"+indent)
}

func chain(commands ...string) string { return strings.Join(commands, " &&\n") }

func list(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = scalar(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func mapping(values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+": "+scalar(values[key]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// quote makes text one word for the shell.
func quote(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

package detect

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/internal/contract"
)

var (
	scriptWord = regexp.MustCompile(`(?:[^\s'"&|;]|'[^']*'|"[^"]*")+|[&|;\n]+`)
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)=(.*)$`)
	// unwanted matches what only shapes a tool's output, or what Assay decides itself.
	unwanted = regexp.MustCompile(`^(run|watch|dev|-[wuo]|--(no-)?(run|watch|watchAll|ui|json|ci|silent|verbose|colors?|changed|onlyChanged|update|updateSnapshot|passWithNoTests|(collectC|c)overage[\w.]*)(=.*)?|--(reporters?|outputFile|shard|changedSince)=.*)$`)
	// unwantedPair matches such a flag whose value is the next word.
	unwantedPair = regexp.MustCompile(`^--(reporters?|outputFile|shard|changedSince|coverage(Reporters|Directory|Provider|\.reporter|\.provider))$`)
)

// testCommand reads the runner, flags and environment out of the package's test scripts.
func (p nodePackage) testCommand() (contract.Gate, bool) {
	for _, name := range append([]string{"test", "test:unit"}, slices.Sorted(maps.Keys(p.Scripts))...) {
		if gate, ok := parseScript(p.Scripts[name]); ok && (strings.HasPrefix(name, "test") || name == "unit" || name == string(gate.Runner)) {
			return gate, true
		}
	}
	return contract.Gate{}, false
}

func parseScript(script string) (contract.Gate, bool) {
	gate := contract.Gate{Env: map[string]string{}}
	words := scriptWord.FindAllString(script, -1)
	for i := 0; i < len(words); i++ {
		word := strings.NewReplacer(`'`, "", `"`, "").Replace(words[i])
		started, program := gate.Runner != contract.Command, strings.TrimSuffix(path.Base(word), ".js")
		switch match := assignment.FindStringSubmatch(word); {
		case strings.Trim(words[i], "&|;\n") == "":
			if started {
				return gate, true
			}
			clear(gate.Env)
		case started && unwantedPair.MatchString(word):
			i++
		case started:
			if !unwanted.MatchString(word) {
				gate.Args = append(gate.Args, word)
			}
		case match != nil:
			gate.Env[match[1]] = strings.TrimSpace(strings.ReplaceAll(match[2], "$"+match[1], ""))
		case program == "jest" || program == "vitest":
			gate.Runner = contract.Runner(program)
		case word == "test" && i > 0 && (words[i-1] == "react-scripts" || words[i-1] == "craco"):
			gate.Runner, gate.Run = contract.Jest, words[i-1]+" test"
		case strings.HasPrefix(word, "--experimental-"):
			gate.Env["NODE_OPTIONS"] = strings.TrimSpace(gate.Env["NODE_OPTIONS"] + " " + word)
		}
	}
	if gate.Runner == contract.Command {
		return contract.Gate{}, false
	}
	return gate, true
}

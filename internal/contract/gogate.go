package contract

import (
	"slices"
	"strings"
)

// GoFlag is a flag of `go test` or of its tests. A word that is neither has no Name.
type GoFlag struct {
	Name, Value string
	// Words is the flag as it was written.
	Words []string
}

// valuedGoFlags may have their value in the next word.
var valuedGoFlags = strings.Fields(`asmflags buildmode compiler exec gcflags ldflags mod modfile o overlay p pgo tags toolexec vet
	bench benchtime count covermode coverpkg cpu fuzz fuzztime list outputdir parallel run shuffle skip timeout
	blockprofile coverprofile cpuprofile memprofile mutexprofile trace`)

// ParseGoFlags groups the words of a go command's arguments.
func ParseGoFlags(words []string) (flags []GoFlag) {
	for len(words) > 0 {
		flag := GoFlag{Words: words[:1]}
		if strings.HasPrefix(words[0], "-") {
			name, value, joined := strings.Cut(strings.TrimLeft(words[0], "-"), "=")
			flag.Name, flag.Value = strings.TrimPrefix(name, "test."), value
			if !joined && len(words) > 1 && slices.Contains(valuedGoFlags, flag.Name) {
				flag.Value, flag.Words = words[1], words[:2]
			}
		}
		flags, words = append(flags, flag), words[len(flag.Words):]
	}
	return flags
}

// PickGoFlags keeps the words of the flags whose names pass a test.
func PickGoFlags(words []string, keep func(name string) bool) (kept []string) {
	for _, flag := range ParseGoFlags(words) {
		if keep(flag.Name) {
			kept = append(kept, flag.Words...)
		}
	}
	return kept
}

// GoFlags lists the flags that a gate gives go or its tests, in its args or in
// GOFLAGS. It leaves out -count=1, which every run has.
func (g Gate) GoFlags() []GoFlag {
	return slices.DeleteFunc(append(ParseGoFlags(g.Args), ParseGoFlags(strings.Fields(g.Env["GOFLAGS"]))...), func(flag GoFlag) bool {
		return flag.Name == "" || flag.Name == "count" && flag.Value == "1"
	})
}

// HasGoFlag reports whether GoFlags has any of these names.
func (g Gate) HasGoFlag(names ...string) bool {
	return slices.ContainsFunc(g.GoFlags(), func(flag GoFlag) bool { return slices.Contains(names, flag.Name) })
}

// OnlyLinksModules reports whether go.mod and go.sum matter to a gate through its tests alone:
// nothing else that it runs can use a module, and go must build the versions that they name.
func (g Gate) OnlyLinksModules() bool {
	downloads := g.Bootstrap != nil && slices.Contains([]string{goBootstrap.Run, "go mod download"}, strings.TrimSpace(g.Bootstrap.Run))
	return downloads && g.Prepare == "" && len(g.Services) == 0 && !g.HasGoFlag("mod", "modfile", "toolexec", "exec")
}

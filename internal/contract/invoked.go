package contract

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	commandEnd = regexp.MustCompile("[;&|()`\n]")
	// wrapper matches the words that may come before a command's program, with their usual arguments.
	wrapper     = regexp.MustCompile(`^(if|then|elif|else|while|until|do|!|\{|exec|env|time|timeout|nice|command|uv|poetry|run|npx|-.*|\w+=.*|\d+[smh]?)$`)
	interpreter = regexp.MustCompile(`^(\.|source|(ba|da|z|k)?sh|python[\d.]*|node|tsx|ruby|perl|php|pwsh)$`)
	unquote     = strings.NewReplacer(`"`, "", `'`, "", "\\\n", " ")
)

// invoked lists the paths of the scripts that the contract's commands run by name, whether or not they exist.
func (c *Contract) invoked() map[string]bool {
	scripts := make(map[string]bool)
	for _, gate := range c.Gates {
		for _, command := range append(slices.Clone(gate.Commands()), gate.Prepare) {
			addInvoked(scripts, gate.Dir, command)
		}
		if gate.Bootstrap != nil {
			addInvoked(scripts, gate.Bootstrap.Dir, gate.Bootstrap.Run)
		}
	}
	return scripts
}

// addInvoked follows cd, but expands nothing and does not look inside a script.
func addInvoked(scripts map[string]bool, start, commands string) {
	dir := start
	add := func(names ...string) {
		for _, name := range names {
			// The cd may have been in a subshell.
			scripts[path.Join(dir, name)], scripts[path.Join(start, name)] = true, true
		}
	}
	for _, command := range commandEnd.Split(unquote.Replace(commands), -1) {
		words := strings.Fields(command)
		for len(words) > 0 && wrapper.MatchString(words[0]) {
			words = words[1:]
		}
		if len(words) == 0 {
			continue
		}
		program, arguments := words[0], words[1:]
		switch {
		case program == "cd" && len(arguments) > 0:
			dir = path.Join(dir, arguments[0])
		case program == "make":
			add(makefiles(arguments)...)
		case interpreter.MatchString(path.Base(program)):
			add(scriptAmong(arguments)...)
		case strings.Contains(program, "/") && !path.IsAbs(program):
			add(program)
		}
	}
}

// scriptAmong finds an interpreter's first operand. What follows a module is that module's business.
func scriptAmong(arguments []string) []string {
	for i, word := range arguments {
		switch isValue := i > 0 && strings.HasPrefix(arguments[i-1], "-") && strings.HasSuffix(arguments[i-1], "o"); {
		case word == "-m", word == "--test":
			return nil
		case !strings.HasPrefix(word, "-") && !isValue:
			return []string{word}
		}
	}
	return nil
}

func makefiles(arguments []string) []string {
	valueOf := func(flag string) string {
		if i := slices.Index(arguments, flag); i >= 0 && i+1 < len(arguments) {
			return arguments[i+1]
		}
		return ""
	}
	dir := valueOf("-C")
	if file := valueOf("-f"); file != "" {
		return []string{path.Join(dir, file)}
	}
	return []string{path.Join(dir, "GNUmakefile"), path.Join(dir, "makefile"), path.Join(dir, "Makefile")}
}

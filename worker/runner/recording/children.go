package recording

import "slices"

// children is what a segment logged of other processes.
type children struct {
	// started and joined list executables: those that it ran, and those that wrote to its table and log.
	started, joined []string
	// built and programs list main packages: those that it had go build, and those that joined.
	built, programs []string
	// found lists the executables that it looked at, other than the tree's.
	found           []string
	readsExecutable bool
}

func (c *children) inspect(executable string, opened bool) {
	c.found, c.readsExecutable = append(c.found, executable), c.readsExecutable || opened
}

// followChildren marks each segment that started a process which the probes did not see whole.
// It adds the other processes to their segments' footprints, and returns their binaries.
func (t *traceReader) followChildren(processes []*process) (followed []*binary) {
	ran := make(map[string]bool)
	for _, p := range processes {
		for _, part := range p.segments {
			for i, name := range slices.Concat(part.programs, part.built) {
				program := t.binaries[name]
				if program == nil || !program.watched || t.Packages[program.dir] == nil || t.Packages[program.dir].Opaque {
					part.Spawns = true
					continue
				}
				if part.Run(program.dir, program.tests); i < len(part.programs) && !ran[name] {
					ran[name], followed = true, append(followed, program)
				}
			}
		}
	}
	for _, p := range processes {
		p.markUnseen(ran)
	}
	return followed
}

// markUnseen marks the segments that depend on more of a program than its run shows. Ran holds the programs that any test ran.
func (p *process) markUnseen(ran map[string]bool) {
	// A child may join after the next test has begun.
	strangers := make(map[string]int)
	for _, part := range p.segments {
		for _, executable := range part.started {
			strangers[executable]++
		}
		for _, executable := range part.joined {
			strangers[executable]--
		}
	}
	for _, part := range p.segments {
		started := make(map[string]bool)
		for _, executable := range part.started {
			started[executable] = true
		}
		isIdle := func(executable string) bool { return !started[executable] }
		// A test may check a program's size or symbols, or only that it builds. TestMain checks that it is there.
		builds := len(part.built) > 0 || len(p.segments[0].built) > 0
		inspects := builds && (part.readsExecutable || part.test != "" && slices.ContainsFunc(part.found, isIdle))
		part.Spawns = part.Spawns || inspects || slices.ContainsFunc(part.built, func(name string) bool { return !ran[name] }) ||
			slices.ContainsFunc(part.started, func(executable string) bool { return strangers[executable] > 0 })
	}
}

package assayprobe

import (
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
)

// findHome looks among this process and its ancestors for the test binary. A test may clear its children's environment.
func findHome() string {
	for pid := "self"; pid != "0"; {
		if program := resolve("/proc/" + pid + "/exe"); syscall.Access(program+".hits", 0) == nil {
			return program
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		_, rest, found := strings.Cut(string(status), "\nPPid:\t")
		if !found {
			break
		}
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return ""
}

// join names the main package, and answers the line that its parent wrote when it started this process. go wrote none.
func join() {
	lines := "spawn\n"
	if info, ok := debug.ReadBuildInfo(); ok {
		lines = "program " + info.Path + "\n"
	}
	if resolve("/proc/"+strconv.Itoa(os.Getppid())+"/exe") != resolve(home+".go") {
		lines += "join " + strconv.Quote(self) + "\n"
	}
	write(lines)
}

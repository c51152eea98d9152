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

// join answers the line that its parent wrote when it started this process, and names the main package.
func join() {
	if info, ok := debug.ReadBuildInfo(); ok {
		write("join " + strconv.Quote(self) + "\nprogram " + info.Path + "\n")
	}
}

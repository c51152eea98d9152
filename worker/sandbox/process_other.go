//go:build !linux

package sandbox

import (
	"io"
	"os"
	"syscall"
)

// attributes is never reached: Locate refuses every system but Linux.
func attributes(bool) *syscall.SysProcAttr { return nil }

func leaveKeyring() error { return nil }

func newPipe() (reader, writer *os.File, err error) { return os.Pipe() }

func inBatches(pipe *os.File) io.Reader { return pipe }

//go:build !linux

package sandbox

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// attributes is never reached: Locate refuses every system but Linux.
func attributes(bool) *syscall.SysProcAttr { return nil }

func leaveKeyring() error { return nil }

func newPipe() (reader, writer *os.File, err error) { return os.Pipe() }

func inBatches(pipe *os.File) io.Reader { return pipe }

// Tap is a named pipe for a script to write to, which needs the sandbox to share Assay's kernel.
type Tap struct{}

// NewTap always fails.
func NewTap(string) (*Tap, error) { return nil, errors.ErrUnsupported }

// Drain is never reached.
func (*Tap) Drain(io.Writer) bool { return false }

// Held is never reached.
func (*Tap) Held() bool { return false }

// Close is never reached.
func (*Tap) Close() {}

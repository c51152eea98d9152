package sandbox

import (
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Tap is a named pipe for a script to write to. Nothing waits on it, so a write wakes no reader.
type Tap struct{ descriptor int }

// NewTap makes one in a folder that a sandbox on this kernel mounts directly.
// It fails if the user may have no more pipes large enough to be read at leisure.
func NewTap(path string) (*Tap, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	descriptor, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	tap := &Tap{descriptor}
	_, err = unix.FcntlInt(uintptr(descriptor), unix.F_SETPIPE_SZ, pipeBytes)
	if err = errors.Join(err, Give(path)); err != nil {
		tap.Close()
		return nil, errors.Join(err, unix.Unlink(path))
	}
	return tap, nil
}

// Drain hands over all that was written before the call, and reports whether the writer may be held up.
func (t *Tap) Drain(to io.Writer) (busy bool) {
	// TIOCINQ is FIONREAD. With a count, a flood cannot keep the caller here.
	waiting, err := unix.IoctlGetInt(t.descriptor, unix.TIOCINQ)
	if err != nil || waiting == 0 {
		return false
	}
	data := make([]byte, waiting)
	n, _ := unix.Read(t.descriptor, data) // The script may have taken it back.
	_, _ = to.Write(data[:max(n, 0)])
	return n > pipeBytes/2
}

// Held reports whether a process still has the pipe open. It consumes output, so it follows the last Drain.
func (t *Tap) Held() bool {
	n, err := unix.Read(t.descriptor, make([]byte, 1))
	return n != 0 || err != nil
}

// Close ends the pipe for its writer too.
func (t *Tap) Close() { _ = unix.Close(t.descriptor) }

package sandbox

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pipeBytes holds what a talkative suite prints during a pause. A user may have 128 such pipes by default.
	pipeBytes = 512 << 10
	readPause = 25 * time.Millisecond
)

// newPipe stays out of the runtime's poller, which would wake a thread for each line written.
func newPipe() (reader, writer *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}

// inBatches lets output gather between reads, as waking for each line takes a core from the tests.
func inBatches(pipe *os.File) io.Reader {
	if _, err := unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, pipeBytes); err != nil {
		// A pause would fill a small pipe, and hold the script up.
		return pipe
	}
	return &batchReader{pipe: pipe}
}

type batchReader struct {
	pipe    *os.File
	emptied bool
	// gathered counts the bytes since the last pause. Past half a pipe, a pause would hold the script up.
	gathered     int
	hurriedUntil time.Time
}

func (b *batchReader) Read(data []byte) (int, error) {
	if b.gathered > pipeBytes/2 {
		b.gathered, b.hurriedUntil = 0, time.Now().Add(time.Second)
	}
	if b.emptied && time.Now().After(b.hurriedUntil) {
		// With no events asked for, only the last writer's exit ends the pause early. A signal does no harm.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(b.pipe.Fd())}}, int(readPause.Milliseconds()))
		b.gathered = 0
	}
	n, err := b.pipe.Read(data)
	b.emptied, b.gathered = n < len(data), b.gathered+n
	return n, err
}

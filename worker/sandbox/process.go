package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// The descriptors that follow the standard three. Until the script starts,
// standard error is Assay's own, so a script cannot pose as a broken sandbox.
const (
	infoFD   = "3"
	readyFD  = "4"
	outputFD = "5"
)

// process is a sandbox whose script has started.
type process struct {
	cmd *exec.Cmd
	// init is the first process of the sandbox's namespace. It ends only once all the others have.
	init  *os.Process
	ended chan struct{}
}

func start(launch *launch, spec Spec) (*process, error) {
	readers, writers, err := pipes(4)
	if err != nil {
		return nil, err
	}
	stdout, info, ready, output := readers[0], readers[1], readers[2], readers[3]
	defer closeAll(info, ready)

	var complaint firstBytes
	cmd := exec.Command(launch.argv[0], launch.argv[1:]...)
	cmd.Dir, cmd.Env = spec.Scratch, []string{"PATH=" + systemPath}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = writers[0], &complaint, writers[1:]
	cmd.SysProcAttr = attributes(launch.mountsFirst)
	p := &process{cmd: cmd, ended: make(chan struct{})}
	err = p.startOnOwnThread()
	closeAll(writers...)
	if err != nil {
		closeAll(stdout, output)
		return nil, cannotStart(err.Error())
	}
	go func() {
		var draining sync.WaitGroup
		draining.Go(func() { drain(stdout, spec.Stdout) })
		drain(output, spec.Output)
		draining.Wait()
		_ = cmd.Wait() // ProcessState has the status.
		close(p.ended)
	}()

	var child struct {
		PID int `json:"child-pid"`
	}
	if err = json.NewDecoder(info).Decode(&child); err == nil {
		p.init, err = os.FindProcess(child.PID)
	}
	if err == nil {
		_, err = ready.Read(make([]byte, 1))
	}
	if err != nil {
		<-p.ended
		return nil, cannotStart(fmt.Sprintf("%s (%s)", bytes.TrimSpace(complaint), cmd.ProcessState))
	}
	return p, nil
}

// startOnOwnThread gives the sandbox a parent thread that has left Assay's
// keyring. The kernel kills the sandbox when that thread ends.
func (p *process) startOnOwnThread() error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so nothing else runs on it.
		err := leaveKeyring()
		if err == nil {
			err = p.cmd.Start()
		}
		if started <- err; err == nil {
			<-p.ended
		}
	}()
	return <-started
}

func (p *process) stop() {
	_ = p.init.Signal(syscall.SIGKILL) // It has usually ended already.
	<-p.ended
	_ = p.init.Release()
}

// pipes are the sandbox user's own, or a script could not open /dev/stdout.
func pipes(count int) (readers, writers []*os.File, err error) {
	for range count {
		reader, writer, err := newPipe()
		if err == nil && Privileged() {
			err = writer.Chown(UserID, UserID)
		}
		if readers, writers = append(readers, reader), append(writers, writer); err != nil {
			closeAll(append(readers, writers...)...)
			return nil, nil, cannotStart(err.Error())
		}
	}
	return readers, writers, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// drain reads a pipe to its end, even past a writer that fails.
func drain(pipe *os.File, to io.Writer) {
	defer pipe.Close()
	if to != nil {
		_, _ = io.Copy(to, inBatches(pipe))
	}
	_, _ = io.Copy(io.Discard, pipe)
}

// firstBytes keeps the start of a stream.
type firstBytes []byte

func (f *firstBytes) Write(data []byte) (int, error) {
	*f = append(*f, data[:min(len(data), 1024-len(*f))]...)
	return len(data), nil
}

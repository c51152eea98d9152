package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// launch is the command line that builds one sandbox.
type launch struct {
	argv []string
	// mountsFirst says that argv mounts overlays before it becomes bwrap.
	mountsFirst bool
	after       map[string]Layers
}

// plan lays out the scratch folder, and composes the command line.
func (b Bubblewrap) plan(ctx context.Context, spec Spec) (*launch, error) {
	args := []string{
		b.Program, "--die-with-parent", "--as-pid-1", "--info-fd", infoFD,
		"--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", hostname, "--cap-drop", "ALL",
	}
	if !spec.Network {
		args = append(args, "--unshare-net")
	}
	if Privileged() {
		// Mapping the user to root would leave it the owner of /dev/null and of much in /proc.
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
	} else {
		args = append(args, "--unshare-user", "--uid", fmt.Sprint(UserID), "--gid", fmt.Sprint(UserID))
	}
	if b.Nested {
		args = append(args, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP") // Only for wholeProc.
	}
	own, err := furnish(spec, usualAccount, "/run")
	if err != nil {
		return nil, err
	}
	// Reporting ready fails if Assay died before the kernel was told to kill the sandbox with it.
	script, err := writeScript(spec, "echo >&"+readyFD, "exec 2>&"+outputFD, "exec "+infoFD+">&- "+readyFD+">&- "+outputFD+">&-", Join("export", "PATH="+Path(spec.Tools)))
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, systemArguments(spec.Network))
	for _, mount := range own {
		args = append(args, mount.bindArguments()...)
	}
	args = append(args, toolArguments(spec.Tools)...)

	l := &launch{after: make(map[string]Layers)}
	var mounts []string
	for i, mount := range spec.Mounts {
		switch mount.Access {
		case ReadOnly:
			args = append(args, mount.bindArguments()...)
		case Direct:
			args = append(args, mount.bindArguments()...)
			l.after[mount.Target] = mount.Layers
		case CopyOnWrite:
			args = append(args, "--dir", filepath.Dir(mount.Target))
			layered, err := b.Layering.arrange(ctx, spec.Scratch, fmt.Sprint("layer", i), mount)
			if err != nil {
				return nil, err
			}
			args, mounts = append(args, layered.arguments...), append(mounts, layered.commands...)
			l.after[mount.Target] = layered.after
		}
	}
	args = append(append(args, script.bindArguments()...), "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")
	l.argv = slices.Concat(args, b.entry(spec.Limits))
	if l.mountsFirst = len(mounts) > 0; l.mountsFirst {
		l.argv = slices.Concat([]string{"/bin/sh", "-c", strings.Join(mounts, " && ") + ` && exec "$@"`, "sh"}, l.argv)
	}
	return l, nil
}

// wholeProc mounts /proc as an ordinary user's sandbox has it, and gives up the capabilities for that.
// For root, bwrap covers parts that only root can write, and the kernel then lets no inner sandbox mount its own.
var wholeProc = []string{"unshare", "--mount-proc", "setpriv", "--bounding-set=-sys_admin,-setpcap", "--inh-caps=-all"}

// entry is what bwrap runs: a shell that reaps orphans, then the programs that
// give up privilege, then the script. None of them sees the script's environment.
func (b Bubblewrap) entry(limits Limits) []string {
	argv := []string{"/bin/sh", "-c", `echo 1000 > /proc/self/oom_score_adj; "$@"; exit $?`, "init"}
	if Privileged() {
		argv = append(argv, "setpriv", fmt.Sprint("--reuid=", UserID), fmt.Sprint("--regid=", UserID), "--clear-groups", "--inh-caps=-all")
	}
	if b.Nested {
		argv = slices.Concat(wholeProc, argv, []string{"unshare", "--map-current-user"})
	}
	// These stop what grows faster than the watch can look. They lie above the
	// limits, so that it is the watch that names the cause.
	argv = append(argv, "prlimit", "--core=0")
	if limits.Processes > 0 && (b.Nested || !Privileged()) {
		argv = append(argv, fmt.Sprint("--nproc=", processCeiling(2*limits.Processes+64)))
	}
	if limits.Disk > 0 {
		argv = append(argv, fmt.Sprint("--fsize=", 2*limits.Disk))
	}
	return append(argv, "/bin/sh", scriptPath)
}

func (m Mount) bindArguments() []string {
	bind := "--bind"
	if m.Access == ReadOnly {
		bind = "--ro-bind"
	}
	return []string{"--dir", filepath.Dir(m.Target), bind, m.Layers.Top(), m.Target}
}

package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const scriptPath = "/assay/script"

// furnish writes what every sandbox has of its own: accounts, names, and empty places to write.
func furnish(spec Spec, account Account, morePlaces ...string) (mounts []Mount, _ error) {
	// The sandbox's user comes first, as a rootless engine gives it root's ids.
	settings := map[string]string{
		"passwd":        fmt.Sprintf("%s:x:%d:%d:Assay:%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", UserName, account.User, account.Group, Home),
		"group":         fmt.Sprintf("%s:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", UserName, account.Group),
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	}
	if !spec.Network {
		settings["hosts"] = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 " + hostname + "\n"
		for _, service := range spec.Services {
			settings["hosts"] += "127.0.0.1 " + service.Name + "\n"
		}
	}
	for name, content := range settings {
		if err := WriteFile(filepath.Join(spec.Scratch, "etc"), name, []byte(content), 0o644); err != nil {
			return nil, err
		}
		mounts = append(mounts, Mount{Target: "/etc/" + name, Layers: Layers{filepath.Join(spec.Scratch, "etc", name)}})
	}
	// All are on disk, where the disk limit counts them.
	for _, target := range append(morePlaces, "/tmp", "/var/tmp", "/dev/shm", Home) {
		if slices.ContainsFunc(spec.Mounts, func(m Mount) bool { return m.Target == target }) {
			continue
		}
		source := filepath.Join(spec.Scratch, strings.ReplaceAll(target[1:], "/", "-"))
		if err := Mkdir(source); err != nil {
			return nil, err
		}
		mounts = append(mounts, Mount{Target: target, Layers: Layers{source}, Access: Direct})
	}
	return mounts, nil
}

// writeScript puts all set-up on the script's first line, so that its own lines keep their order.
func writeScript(spec Spec, setup ...string) (Mount, error) {
	if spec.Stdout == nil {
		setup = append(setup, "exec >&2")
	}
	env := append([]string{"HOME=" + Home, "USER=" + UserName, "LOGNAME=" + UserName, "LANG=C.UTF-8"}, spec.Env...)
	setup = append(setup, "umask 022", "export "+Join(env...), Join("cd", filepath.Join("/", spec.Dir)))
	text := strings.Join(setup, " && ") + " || exit\n" + spec.Script + "\n"
	own := filepath.Join(spec.Scratch, "etc")
	return Mount{Target: scriptPath, Layers: Layers{filepath.Join(own, "script")}}, WriteFile(own, "script", []byte(text), 0o600)
}

// Package dockertest gives tests a real container engine, and images made of
// this host's own programs, so that they need no registry.
package dockertest

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/assay/assay/internal/testenv"
)

// ExcuseEnv lets a test that needs an engine skip even in CI. Only the contract sets it: no engine can run in a gate.
const ExcuseEnv = "TESTS_WITHOUT_DOCKER"

// Engine connects to the engine that DOCKER_HOST names. Tests use no engine that they were not given.
func Engine(t testing.TB) *client.Client {
	t.Helper()
	if os.Getenv("DOCKER_HOST") == "" {
		if os.Getenv(ExcuseEnv) != "" {
			t.Skip("only .ci/run has a Docker engine")
		}
		testenv.Unavailable(t, "DOCKER_HOST is not set: run the tests under .ci/with-docker")
	}
	api, err := client.New(client.FromEnv)
	must(t, err)
	t.Cleanup(func() { api.Close() })
	return api
}

// Shell is what an image needs for ordinary scripts.
var Shell = strings.Fields("sh bash awk cat chmod cp cut env getent grep head id ln ls mkdir mkfifo rm seq setsid sleep stat tail touch true wc")

// Contents is what goes into an image.
type Contents struct {
	// Programs are names on the PATH, or paths. Each goes in /usr/bin, with the libraries that it needs.
	Programs []string
	// Paths are files and folders that keep their place.
	Paths []string
	// Texts maps paths to their content. All files are executable.
	Texts map[string]string
	// Changes are Dockerfile instructions, such as ENV.
	Changes []string
}

// Image builds an image, and returns its tag. It is removed with the test.
func Image(t testing.TB, contents Contents) string {
	t.Helper()
	api, tag := Engine(t), "localhost/assay-test:"+strings.ToLower(rand.Text())
	testenv.Need(t, append([]string{"ldd"}, contents.Programs...)...)
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(contents.write(tar.NewWriter(writer))) }()
	progress, err := api.ImageImport(t.Context(), client.ImageImportSource{Source: reader, SourceName: "-"}, tag, client.ImageImportOptions{Changes: contents.Changes})
	must(t, err)
	defer progress.Close()
	said, err := io.ReadAll(progress)
	must(t, err)
	if _, err := api.ImageInspect(t.Context(), tag); err != nil {
		t.Fatalf("%v after %s", err, said)
	}
	t.Cleanup(func() {
		_, _ = api.ImageRemove(context.Background(), tag, client.ImageRemoveOptions{Force: true}) // It only saves space.
	})
	return tag
}

var library = regexp.MustCompile(`(?m)(/\S+) \(0x`)

func (c Contents) write(archive *tar.Writer) error {
	sources := map[string]string{}
	var programs []string
	for _, name := range c.Programs {
		program, err := exec.LookPath(name)
		if err != nil {
			return err
		}
		sources["/usr/bin/"+filepath.Base(name)], programs = program, append(programs, program)
	}
	needs, _ := exec.Command("ldd", programs...).Output() // It fails for scripts and static programs.
	for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
		sources[match[1]] = match[1]
	}
	for _, root := range c.Paths {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if info, missing := os.Stat(path); missing == nil && info.Mode().IsRegular() {
				sources[path] = path
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for path := range c.Texts {
		sources[path] = ""
	}
	headers := []*tar.Header{{Name: "bin", Typeflag: tar.TypeSymlink, Linkname: "usr/bin"}, {Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777}}
	folders := []string{"etc"}
	for path := range sources {
		for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
			folders = append(folders, folder[1:])
		}
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		headers = append(headers, &tar.Header{Name: folder, Typeflag: tar.TypeDir, Mode: 0o755})
	}
	for _, header := range headers {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	for path, source := range sources {
		content, err := []byte(c.Texts[path]), error(nil)
		if source != "" {
			content, err = os.ReadFile(source)
		}
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

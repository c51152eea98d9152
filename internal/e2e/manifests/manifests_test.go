// Package manifests checks the files of deploy/ that need a system which tests do not have.
package manifests

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	strict "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/testenv"
)

const deploy = "../../../deploy"

// decodeManifest refuses unknown, repeated and mistyped fields, as an API server does.
func decodeManifest(document string) error {
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil {
		return err
	}
	var header struct{ APIVersion, Kind string }
	if err := json.Unmarshal(data, &header); err != nil {
		return err
	}
	object := map[string]any{
		"v1 Service": &core.Service{}, "apps/v1 StatefulSet": &apps.StatefulSet{},
		"policy/v1 PodDisruptionBudget": &policy.PodDisruptionBudget{}, "networking.k8s.io/v1 NetworkPolicy": &networking.NetworkPolicy{},
	}[header.APIVersion+" "+header.Kind]
	problems, err := strict.UnmarshalStrict(data, object)
	return errors.Join(append(problems, err)...)
}

func TestTheManifestsFitKubernetesTypes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"hub", "nats", "worker"} {
		content, err := os.ReadFile(filepath.Join(deploy, "kubernetes", name+".yaml"))
		rig.Must(t, err)
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			if err := decodeManifest(document); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if decodeManifest(strings.Replace(document, "\nspec:", "\nSpec:", 1)) == nil {
				t.Errorf("%s: a misspelt field is accepted", name)
			}
		}
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "systemd-analyze")
	for _, name := range []string{"assay-hub.service", "assay-worker.service"} {
		content, err := os.ReadFile(filepath.Join(deploy, "systemd", name))
		rig.Must(t, err)
		// systemd requires the program to be installed.
		unit := filepath.Join(t.TempDir(), name)
		rig.Must(t, os.WriteFile(unit, []byte(strings.ReplaceAll(string(content), "ExecStart=assay ", "ExecStart=true ")), 0o644))
		// A setting that it does not know is only a warning.
		if said, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", unit).CombinedOutput(); err != nil || strings.Contains(string(said), name) {
			t.Errorf("%s: %v: %s", name, err, said)
		}
	}
}

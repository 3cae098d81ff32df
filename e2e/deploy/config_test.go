package deploy

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/config"
)

func readDeployFile(t *testing.T, name string) string {
	t.Helper()
	return harness.ReadFile(t, filepath.Join("..", "..", "deploy", name))
}

func decodeYAML(t *testing.T, name string, target any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readDeployFile(t, name)), target); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
}

func loadConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	environment := map[string]string{"GPU_KEY": "key-of-the-test"}
	cfg, err := config.Load(config.Source{
		File:   harness.WriteFile(t, "barge.yaml", text),
		Getenv: func(name string) (string, bool) { return environment[name], environment[name] != "" },
	})
	harness.RequireNoError(t, err)
	if cfg.HasKeys() {
		t.Error("the configuration comes with an API key")
	}
	return cfg
}

type composeFile struct {
	Services map[string]struct {
		Ports       []string
		Environment map[string]string
		Grace       time.Duration `yaml:"stop_grace_period"`
	}
}

func TestStopTimeoutExceedsCallTimeout(t *testing.T) {
	grace := loadConfig(t, readDeployFile(t, "barge.yaml")).Execution.ShutdownGrace
	if timeout := config.NewUpstream("any", config.TypeOpenAI, "http://127.0.0.1:1").Timeout; grace < timeout {
		t.Errorf("shutdown_grace is %s, and a call may take %s", grace, timeout)
	}
	var file composeFile
	decodeYAML(t, "compose.yaml", &file)
	if stop := file.Services["executor"].Grace; stop <= grace {
		t.Errorf("Compose kills an executor after %s, within its grace of %s", stop, grace)
	}
	setting := regexp.MustCompile(`(?m)^TimeoutStopSec=(.*)$`).
		FindStringSubmatch(readDeployFile(t, "systemd/barge.service"))
	if setting == nil {
		t.Fatal("the unit has no TimeoutStopSec")
	}
	stop, err := time.ParseDuration(strings.NewReplacer("min", "m", " ", "").Replace(setting[1]))
	if err != nil || stop <= grace {
		t.Errorf("systemd kills Barge after %s (%v), within its grace of %s", stop, err, grace)
	}
}

func TestComposeStaysOnLoopbackAndHasNoDefaultSecret(t *testing.T) {
	var file composeFile
	decodeYAML(t, "compose.yaml", &file)
	for name, service := range file.Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
	}
	for _, name := range []string{"gateway", "ingest", "scheduler", "executor", "notifier", "nats"} {
		for _, secret := range []string{"BARGE_API_KEY", "BARGE_NATS_PASSWORD"} {
			if value := file.Services[name].Environment[secret]; !strings.HasPrefix(value, "${"+secret+":?") {
				t.Errorf("%s does not require %s: %q", name, secret, value)
			}
		}
	}
}

func TestChartConfigurationsLoad(t *testing.T) {
	loadValues := func(name string) *config.Config {
		var values struct{ Config yaml.Node }
		decodeYAML(t, name, &values)
		text, err := yaml.Marshal(&values.Config)
		harness.RequireNoError(t, err)
		return loadConfig(t, string(text))
	}
	if replicas := loadValues("helm/barge/values.yaml").NATS.Replicas; replicas != 3 {
		t.Errorf("the chart keeps %d replicas", replicas)
	}
	if loadValues("helm/example-values.yaml").Upstreams["gpu"] == nil {
		t.Error("the example has lost its upstream")
	}
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/reseq/reseq/adapters/internal/servers"
)

const patience = 30 * time.Second

type prometheusServer struct{ api v1.API }

// scrapeExample starts the example and a Prometheus that scrapes it. Both end with the test.
func scrapeExample(t *testing.T) prometheusServer {
	program, dir := servers.Address(t, "prometheus_server"), t.TempDir()
	example, configFile := filepath.Join(dir, "example"), filepath.Join(dir, "prometheus.yml")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", example, "./example").CombinedOutput(); err != nil {
		t.Fatalf("building the example: %v\n%s", err, output)
	}
	target := start(t, `serving http://(\S+)/metrics`, example, "-listen=127.0.0.1:0")

	config, err := os.ReadFile("example/prometheus.yml")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(config), "127.0.0.1:2112") {
		t.Fatal("prometheus.yml does not name the example's address")
	}
	quick := strings.NewReplacer("127.0.0.1:2112", target, "5s", "200ms").Replace(string(config))
	if err := os.WriteFile(configFile, []byte(quick), 0o600); err != nil {
		t.Fatal(err)
	}
	address := start(t, `"Listening on".* address=(\S+)\s`, program,
		"--web.listen-address=127.0.0.1:0", "--config.file="+configFile, "--storage.tsdb.path="+filepath.Join(dir, "data"))
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	if err != nil {
		t.Fatal(err)
	}
	server := prometheusServer{v1.NewAPI(client)}
	err = retry(time.Now().Add(patience), func() error { // it listens before it is ready
		_, err := server.api.Config(t.Context())
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// start runs a program until the test ends, and returns the address that the pattern finds in its output.
func start(t *testing.T, pattern, program string, args ...string) string {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = command.Wait(), log.Close() }) // the context has killed it

	var match [][]byte
	err = retry(time.Now().Add(patience), func() error {
		output, err := os.ReadFile(log.Name())
		if match = regexp.MustCompile(pattern).FindSubmatch(output); err == nil && match == nil {
			return fmt.Errorf("%s did not start:\n%s", program, output)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(match[1])
}

// retry returns nil once the check passes, or its error after the deadline.
func retry(deadline time.Time, check func() error) error {
	for {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (s prometheusServer) query(t *testing.T, expr string) model.Vector {
	t.Helper()
	result, _, _, err := s.api.Query(t.Context(), expr, time.Now())
	samples, isVector := result.(model.Vector)
	if err != nil || !isVector {
		t.Fatalf("%s: got %v, %v", expr, result, err)
	}
	return samples
}

func (s prometheusServer) labelValues(t *testing.T, series, label string) (values []string) {
	t.Helper()
	for _, sample := range s.query(t, "group by ("+label+") ("+series+")") {
		values = append(values, string(sample.Metric[model.LabelName(label)]))
	}
	return values
}

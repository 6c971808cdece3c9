//go:build !race

package rocketmq_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/rocketmq"
)

func (top *topic) sendFromJava(keys []string) {
	t := top.t
	home := t.TempDir()
	hosts := filepath.Join(home, "hosts") // with one of its own, Java asks no name server
	host, err := os.Hostname()
	check(t, err)
	check(t, os.WriteFile(hosts, []byte("127.0.0.1 localhost "+host+"\n"), 0o600))
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-Duser.home="+home, "-Djava.io.tmpdir="+home, "-Djdk.net.hosts.file="+hosts,
		"-cp", servers.Address(t, "rocketmq_jars")+"/*", "testdata/Send.java", top.nameServer[0], top.name)
	java.Stdin = strings.NewReader(strings.Join(keys, "\n"))
	if output, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestJavaProducersKeysAndCodecs(t *testing.T) {
	const codecs = 3
	// Some have a negative hash, one has the lowest, and one has a surrogate pair.
	keys := []string{"a", "order-1", "order-22", "customer-4711", "polygenelubricants", "Zürich", "订单", "😀"}
	top := newTopic(t, 7)
	top.sendFromJava(keys)
	alike, err := rocketmq.NewProducerWithJavaHash(producer.WithNameServer(top.nameServer))
	check(t, err)
	defer func() { check(t, alike.Close()) }()
	for _, key := range keys {
		check(t, alike.Send(t.Context(), primitive.NewMessage(top.name, []byte(strings.Repeat(key, 5000))).WithShardingKey(key)))
	}
	queueOf := map[string]int32{}
	for _, m := range top.join(rocketmq.Config{}, succeed).await(t, len(keys)*(codecs+1)) {
		if queue, seen := queueOf[m.Key]; seen && queue != m.Partition.Number {
			t.Errorf("%s is on queues %d and %d", m.Key, queue, m.Partition.Number)
		}
		if queueOf[m.Key] = m.Partition.Number; string(m.Value.Body) != strings.Repeat(m.Key, 5000) {
			t.Errorf("%s has the body %.12q", m.Key, m.Value.Body)
		}
	}
}

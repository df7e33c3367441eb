//go:build apache

package security

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// The short quota window makes the broker throttle after 2 MB.
func TestCompactedTopicUnderAConsumerQuota(t *testing.T) {
	t.Parallel()
	const keyCount, keysPerBatch, partitionCount, bytesPerSecond = 10_000, 50, 2, 1 << 20
	e := testkit.New(t, testkit.WithDedicatedKafkaOptions(devstack.KafkaOptions{Kind: devstack.ApacheKafka, Config: "quota.window.num=3\n"}))
	e.Exec("CREATE TABLE events (id UInt64, note String) ENGINE = MergeTree ORDER BY id")
	e.MustRunLoader("migrate", "--table", "events")
	topic := e.CreateTopic(partitionCount, map[string]string{"cleanup.policy": "compact"})
	altered, err := e.Admin().AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("loader")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: bytesPerSecond}},
	}})
	testkit.Must(t, err)
	testkit.Must(t, altered[0].Err)

	producer := e.NewKafkaClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
	note := strings.Repeat("n", 1000)
	for from := 0; from < keyCount; from += keysPerBatch {
		var records []*kgo.Record
		for id := from; id < from+keysPerBatch; id++ {
			value := fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, id, note)
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(id % partitionCount), Key: fmt.Append(nil, id), Value: value})
		}
		testkit.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	}

	flags := []string{"--topic", topic, "--table", "events", "--output", "json"}
	backfill := e.MustRunLoader(append([]string{"backfill"}, flags...)...)
	testkit.AssertEqual(t, "rows and distinct ids", e.QueryRows("SELECT count(), uniqExact(id) FROM events")[0],
		[]string{fmt.Sprint(keyCount), fmt.Sprint(keyCount)})
	if strings.Contains(backfill.Stderr, `"reason":"kafka"`) {
		t.Error("throttling was reported as a failure of Kafka")
	}
	verify := e.MustRunLoader(append([]string{"verify"}, flags...)...)
	testkit.AssertContains(t, strings.Join(strings.Fields(verify.Stdout), ""), fmt.Sprintf(`"matching":%d,`, keyCount))
}

package testkit

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// InterceptFetch calls respond with each fetch request to e.FakeKafka, one call at a time. The broker
// handles the request itself if respond returns nil.
func (e *Env) InterceptFetch(respond func(*kmsg.FetchRequest) *kmsg.FetchResponse) {
	e.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		e.FakeKafka.KeepControl()
		resp := respond(req.(*kmsg.FetchRequest))
		if resp == nil {
			return nil, nil, false
		}
		return resp, nil, true
	})
}

// NewEmptyFetchResponse lists each partition of the request, without records or an error, and with
// endOffset as its high watermark and last stable offset. modify may change each, or be nil.
func NewEmptyFetchResponse(req *kmsg.FetchRequest, endOffset int64, modify func(*kmsg.FetchResponseTopicPartition)) *kmsg.FetchResponse {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	for _, requested := range req.Topics {
		topic := kmsg.NewFetchResponseTopic()
		topic.Topic, topic.TopicID = requested.Topic, requested.TopicID
		for _, partition := range requested.Partitions {
			p := kmsg.NewFetchResponseTopicPartition()
			p.Partition, p.HighWatermark, p.LastStableOffset = partition.Partition, endOffset, endOffset
			if modify != nil {
				modify(&p)
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

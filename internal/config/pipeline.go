package config

import (
	"cmp"
	"fmt"

	"loader/internal/clickhouse"
	"loader/internal/consumer"
	"loader/internal/pipeline"
)

// BuildPipelineConfigs validates the routes of one process, and fills in their derived names.
// address supplies the database of a table whose name has none.
func BuildPipelineConfigs(routes []Route, address clickhouse.Address) ([]pipeline.Config, error) {
	configs := make([]pipeline.Config, len(routes))
	clients := registryClients{}
	usedKeys := map[string]bool{}
	for i, route := range routes {
		database, name := address.SplitName(route.Table)
		qualifiedTable := database + "." + name
		config, err := route.buildPipelineConfig(qualifiedTable, clients)
		if err != nil && len(routes) > 1 {
			return nil, fmt.Errorf("%s into %s: %w", route.Topic, route.Table, err)
		}
		if err != nil {
			return nil, err
		}
		for _, key := range []string{
			fmt.Sprintf("topic %q and table %s", config.Topic, qualifiedTable),
			fmt.Sprintf("topic %q and group %s", config.Topic, config.Group.Name),
		} {
			if usedKeys[key] {
				return nil, fmt.Errorf("two routes have %s", key)
			}
			usedKeys[key] = true
		}
		// Routes into one table share a group, in which each member needs its own id.
		if config.Group.InstanceID != "" && len(routes) > 1 {
			config.Group.InstanceID += "." + config.Topic
		}
		configs[i] = config
	}
	return configs, nil
}

func (r *Route) buildPipelineConfig(qualifiedTable string, clients registryClients) (pipeline.Config, error) {
	if err := r.validate(); err != nil {
		return pipeline.Config{}, err
	}
	decodeOptions, err := r.Decoding.buildOptions(nil, clients)
	if err != nil {
		return pipeline.Config{}, err
	}
	loading := r.Loading
	if r.Delivery == AtLeastOnce {
		// In a table that merges rows by key, the later insert wins, so inserts must not overtake each other.
		loading.MaxInflightInserts = 1
	}
	return pipeline.Config{
		Topic:    r.Topic,
		Table:    r.Table,
		DLQTopic: cmp.Or(r.DLQTopic, r.Topic+".dlq"),
		Group: consumer.GroupConfig{
			Name:                cmp.Or(r.Group, "loader."+qualifiedTable),
			SessionTimeout:      loading.SessionTimeout,
			UseConsumerProtocol: loading.GroupProtocol == ConsumerProtocol,
			InstanceID:          loading.InstanceID,
		},
		From:                   r.From,
		To:                     r.To,
		Decode:                 decodeOptions,
		AtLeastOnce:            r.Delivery == AtLeastOnce,
		AcceptDataLoss:         loading.AcceptDataLoss,
		FlushInterval:          loading.FlushInterval,
		InsertTimeout:          loading.InsertTimeout,
		BatchRows:              loading.BatchRows,
		MaxInflightInserts:     loading.MaxInflightInserts,
		MaxConsecutiveFailures: loading.MaxConsecutiveFailures,
	}, nil
}

package pipeline

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/decode"
	"loader/internal/kafka"
	"loader/internal/migrate"
	"loader/internal/sink"
)

// Binder creates a route's bindings, and carries over what one binding must know about the earlier ones.
type Binder struct {
	clickHouse    *clickhouse.Client
	kafka         *kafka.Client
	log           *zap.Logger
	topic, table  string
	atLeastOnce   bool
	decodeOptions decode.Options

	previous        *catalog.Description
	viewIdentities  viewIdentities
	servers         catalog.ServerRegistry
	finishedInserts sink.FinishedInserts
}

// Bind describes the table and the topic, and compiles the plan.
func (b *Binder) Bind(ctx context.Context) (*Binding, error) {
	description, err := catalog.DescribeWithShards(ctx, b.clickHouse, b.table, b.atLeastOnce, &b.servers)
	if err != nil {
		return nil, err
	}
	topic, err := b.kafka.FetchTopicMetadata(ctx, b.topic)
	if err != nil {
		return nil, err
	}
	if err := description.CheckTypes(); err != nil {
		return nil, err
	}
	if err := b.trackRenames(description); err != nil {
		return nil, err
	}
	b.viewIdentities = inferViewIdentities(b.viewIdentities, b.previous, description)
	b.previous = description
	plan, err := decode.Compile(description.Table, b.decodeOptions)
	if err != nil {
		return nil, fatalError{err}
	}
	sinkConfig := sink.Config{
		Client: b.clickHouse, Description: description, Bindings: plan.Bindings(),
		Topic: topic.Name, TopicID: topic.ID, Finished: &b.finishedInserts,
	}
	return &Binding{
		Table: description, Topic: topic, Plan: plan, Sink: sink.New(sinkConfig),
		Settings:   computeSettingsFingerprint(b.decodeOptions, description, plan),
		sinkConfig: sinkConfig, viewIdentities: b.viewIdentities,
	}, nil
}

// trackRenames keeps the former names that the server has forgotten since the previous description. It
// fails if a column is missing and the server does not show whether it was renamed.
func (b *Binder) trackRenames(current *catalog.Description) error {
	if b.previous != nil && b.previous.Destination().Table == current.Destination().Table {
		for _, column := range b.previous.Columns {
			if current.Root.RenamesHidden && current.Column(column.Name) == nil {
				return fmt.Errorf("%w: column %s of %s.%s is missing", catalog.ErrRenamesHidden, column.Name, current.Database, current.Name)
			}
			current.AddFormerNames(column.Name, column.FormerNames)
		}
	}
	for _, column := range current.Columns {
		if len(column.FormerNames) > 0 && !slices.Equal(b.findPreviousFormerNames(column.Name), column.FormerNames) {
			b.log.Warn("a column was renamed, and fields with its former names still fill it; "+
				"the server keeps only its last 100 mutations, so update the producers or add --map",
				zap.String("event", "column_renamed"), zap.String("column", column.Name), zap.Strings("former_names", column.FormerNames))
		}
	}
	return nil
}

func (b *Binder) findPreviousFormerNames(column string) []string {
	if b.previous == nil || b.previous.Column(column) == nil {
		return nil
	}
	return b.previous.Column(column).FormerNames
}

// BindForDryRun is Bind with the checks that loading needs. It changes nothing.
func (b *Binder) BindForDryRun(ctx context.Context) (*Binding, error) {
	binding, err := b.Bind(ctx)
	if err != nil {
		return nil, err
	}
	return binding, b.checkLoadable(ctx, binding)
}

// BindForLoading is BindForDryRun, but first prepares the targets of new views if the user has the grant.
func (b *Binder) BindForLoading(ctx context.Context) (*Binding, error) {
	binding, err := b.Bind(ctx)
	if err != nil {
		return nil, err
	}
	checkErr := b.checkLoadable(ctx, binding)
	if checkErr == nil {
		return binding, nil
	}
	prepared, err := migrate.PrepareViewTargets(ctx, b.clickHouse, binding.Table)
	switch {
	case clickhouse.IsServerError(err):
		return nil, fmt.Errorf("%w; the loader could not do that itself: %s", checkErr, err.Error())
	case err != nil:
		return nil, err
	case len(prepared) == 0:
		return nil, checkErr
	}
	b.log.Info("set a deduplication window on the targets of new views",
		zap.String("event", "view_targets_prepared"), zap.Strings("tables", prepared))
	return b.BindForDryRun(ctx)
}

func (b *Binder) checkLoadable(ctx context.Context, binding *Binding) error {
	if b.atLeastOnce {
		return nil
	}
	if err := binding.Table.CheckExactlyOnce(); err != nil {
		return err
	}
	return catalog.CheckRowsVisible(ctx, b.clickHouse, binding.Table)
}

INSERT INTO `app`.`events` (`id`, `code`, `note`, `_topic`, `_topic_id`, `_partition`, `_offset`, `_row`, _batch) WITH __in3 AS `id`, CAST(__in4, 'LowCardinality(UInt8)') AS `code`, CAST(if(__in6, CAST(__in5, 'UInt8'), CAST(id % 2, 'UInt8')), 'UInt8') AS `note`, CAST('orders', 'LowCardinality(String)') AS `_topic`, CAST('01020300-0000-0000-0000-000000000000', 'UUID') AS `_topic_id`, __in0 AS `_partition`, __in1 AS `_offset`, __in2 AS `_row` SELECT `id`, `code`, `note`, `_topic`, `_topic_id`, `_partition`, `_offset`, `_row`, toUInt64(1152921504606846976) FROM input('__in3 UInt64, __in4 UInt8, __in6 UInt8, __in5 UInt8, __in0 UInt32, __in1 UInt64, __in2 UInt32') WHERE throwIf(toUnixTimestamp64Milli(now64(3)) NOT BETWEEN 274877786944 AND 274877906944, 'the insert reached ClickHouse after its deadline') = 0 FORMAT Native

-- async_insert = 0
-- max_threads = 1
-- max_insert_threads = 1
-- use_strict_insert_block_limits = 0
-- min_insert_block_size_rows = 1000000000000
-- min_insert_block_size_bytes = 1000000000000
-- max_insert_block_size = 1000000000000
-- min_insert_block_size_rows_for_materialized_views = 1000000000000
-- min_insert_block_size_bytes_for_materialized_views = 1000000000000
-- max_partitions_per_insert_block = 0
-- insert_null_as_default = 0
-- insert_allow_materialized_columns = 1
-- optimize_on_insert = 0

-- insert_deduplication_token = loader-1000000000000000-0000000000000000
-- insert_deduplicate = 1
-- deduplicate_insert = enable
-- deduplicate_insert_select = force_enable
-- deduplicate_blocks_in_dependent_materialized_views = 1
-- distributed_foreground_insert = 1
-- materialized_views_ignore_errors = 0
-- wait_for_part_commit_in_dependent_materialized_views = 1
-- replace_running_query = 0
-- max_execution_time = 61
-- receive_timeout = 10
-- poll_interval = 1

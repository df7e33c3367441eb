package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"loader/internal/clickhouse"
	"loader/internal/secret"
)

// ClickHouse is the settings of the connections to ClickHouse.
type ClickHouse struct {
	URL      string
	Password secret.Source
	TLS      secret.TLS
	// ShardAddresses maps an address in system.clusters to the address to connect to.
	ShardAddresses map[string]string
}

func newClickHouse() ClickHouse {
	return ClickHouse{Password: secret.Source{Flag: "--clickhouse-password"}, TLS: secret.TLS{Flag: "--clickhouse"}}
}

// Settings returns the settings of c's fields.
func (c *ClickHouse) Settings() []Setting {
	return slices.Concat(
		[]Setting{
			{"clickhouse", NewString(&c.URL), "`URL`: clickhouse://[user[:password]@]host:port[,host:port...]/database[?secure=true]"},
		},
		newSecretSettings(&c.Password, "`PASSWORD` that replaces the one in the URL"),
		newTLSSettings(&c.TLS),
		[]Setting{
			{"shard-address", newStringMap(&c.ShardAddresses, "NAME:PORT=HOST:PORT"),
				"connect to a shard at another address than the one in system.clusters"},
		},
	)
}

// BuildAddress validates the settings and the files that they name. It does not connect.
func (c *ClickHouse) BuildAddress() (clickhouse.Address, error) {
	if c.URL == "" {
		return clickhouse.Address{}, errors.New("--clickhouse is required")
	}
	credentials := clickhouse.Credentials{Password: c.Password, TLS: c.TLS}
	address, err := credentials.Address(c.URL)
	if err != nil {
		return clickhouse.Address{}, fmt.Errorf("--clickhouse: %w", err)
	}
	if err := address.SetAliases(c.ShardAddresses); err != nil {
		return clickhouse.Address{}, fmt.Errorf("--shard-address: %w", err)
	}
	return address, cmp.Or(validateSecret(c.Password), validateTLS(c.TLS))
}

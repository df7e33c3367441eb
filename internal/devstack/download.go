package devstack

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const (
	chdbPackage   = "@chdb/lib-linux-x64-gnu"
	chdbVersion   = "26.7.3-stable.1"
	chdbIntegrity = "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="

	kafkaVersion = "4.4.0"
	kafkaPOM     = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>loader</groupId>
  <artifactId>devstack</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>` + kafkaVersion + `</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
`
)

// ensureClickHouseLibrary returns the path of libchdb, and downloads the library on first use.
func ensureClickHouseLibrary(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", fmt.Errorf("no ClickHouse package is pinned for %s/%s: start your own servers and set %s and %s",
			runtime.GOOS, runtime.GOARCH, EnvClickHouse, EnvBrokers)
	}
	dir, err := ensureCacheDirectory("chdb-"+chdbVersion, func(dir string) error {
		name, err := runTool(ctx, dir, "npm", "pack", "--loglevel=error", chdbPackage+"@"+chdbVersion)
		if err != nil {
			return err
		}
		archive := filepath.Join(dir, name)
		if err := checkIntegrity(archive, chdbIntegrity); err != nil {
			return err
		}
		if _, err := runTool(ctx, dir, "tar", "-xzf", archive, "--strip-components=1", "package/libchdb.so"); err != nil {
			return err
		}
		return os.Remove(archive)
	})
	return filepath.Join(dir, "libchdb.so"), err
}

// ensureKafkaClassPath returns the class path of Apache Kafka, and downloads the JAR files on first use.
func ensureKafkaClassPath(ctx context.Context) (string, error) {
	dir, err := ensureCacheDirectory("kafka-"+kafkaVersion, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(kafkaPOM), 0o600); err != nil {
			return err
		}
		_, err := runTool(ctx, dir, "mvn", "--batch-mode", "--quiet", "--strict-checksums",
			"dependency:copy-dependencies", "-DoutputDirectory=libs")
		return err
	})
	return filepath.Join(dir, "libs", "*"), err
}

// ensureCacheDirectory returns a directory in the user's cache, and calls populate if the directory
// is missing. The directory is created atomically, and a file lock makes concurrent test processes
// share one download.
func ensureCacheDirectory(name string, populate func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "loader", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close() // releases the lock
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	fmt.Fprintf(os.Stderr, "devstack: downloading %s into %s\n", name, dir)
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := populate(partial); err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	return dir, os.Rename(partial, dir)
}

// checkIntegrity compares the checksum of a file with expected, which is in npm's integrity notation.
func checkIntegrity(path, expected string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if actual := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); actual != expected {
		return fmt.Errorf("%s has checksum %s, expected %s", filepath.Base(path), actual, expected)
	}
	return nil
}

// runTool runs a program in dir to completion and returns its trimmed standard output.
func runTool(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", name, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

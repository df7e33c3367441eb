// Package version identifies the source revision of the running binary.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// stamp is the commit, a space and the version. The Makefile sets it with a linker flag, and `git archive`
// expands the placeholder (see .gitattributes). It never changes at run time.
var stamp = "$Format:%H %(describe:tags)$"

// Build identifies a binary.
type Build struct{ Version, Commit string }

// Read returns the build of the running binary.
func Read() Build {
	var build Build
	if strings.HasPrefix(stamp, "$") {
		build = readVCSInfo()
	} else {
		build.Commit, build.Version, _ = strings.Cut(stamp, " ")
	}
	return Build{Version: cmp.Or(build.Version, "devel"), Commit: cmp.Or(build.Commit, "unknown")}
}

// readVCSInfo returns what the Go toolchain recorded, or the zero Build if the source was not in a repository.
func readVCSInfo() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Build{}
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return Build{Version: info.Main.Version, Commit: setting.Value}
		}
	}
	return Build{}
}

func (b Build) String() string {
	return fmt.Sprintf("%s %s %s/%s commit %s", b.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH, b.Commit)
}

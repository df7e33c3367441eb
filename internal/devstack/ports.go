package devstack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// FindFreePort returns an unused loopback port. The port is below the ephemeral range,
// so no outgoing connection binds it while its server is down.
func FindFreePort() (int, error) {
	const firstPort, portCount = 10000, 22000
	var err error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if _, isIssued := issuedPorts.LoadOrStore(port, true); isIssued {
			continue
		}
		var l net.Listener
		if l, err = net.Listen("tcp", loopbackAddress(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("no free loopback port: %w", err)
}

func loopbackAddress(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// issuedPorts contains each port that has been tried. A port is still free until its server listens, so
// two servers that start concurrently could otherwise get the same port.
var issuedPorts sync.Map

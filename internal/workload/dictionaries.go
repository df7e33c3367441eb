package workload

import (
	"fmt"
	"strings"
)

// These lists are read-only. Earlier entries are picked more often.
var (
	eventTypes = strings.Fields(`document.viewed user.login document.updated api.called user.logout
		document.created file.downloaded order.placed file.uploaded document.shared invoice.paid
		user.login_failed report.exported document.deleted role.granted role.revoked settings.changed
		api_key.created api_key.revoked user.invited`)
	words = strings.Fields(`the request was approved by owner after review of quarterly budget and
		shipping address changed for customer account because payment method expired during migration
		to new region with higher limit on storage`)
	fieldNames = strings.Fields(`title status owner due_date amount visibility email plan address tags`)
	regions    = strings.Fields(`us-east-1 eu-west-1 us-west-2 eu-central-1 ap-south-1 sa-east-1`)
	sources    = strings.Fields(`web api mobile cli scheduler`)
	currencies = strings.Fields(`USD EUR GBP JPY INR BRL`)

	// escapedWords are JSON text: escapes of every kind, and raw UTF-8 of two to four bytes.
	escapedWords = []string{
		`Größe`, `\"quoted\"`, `注文`, `line\nbreak`, `caf\u00e9`, `счёт`, `C:\\Users\\ana`, `😀`, `\ud83d\ude80`,
		`a\/b`, `tab\there`, `\u8acb\u6c42\u66f8`, `مرحبا`, `naïve`, `\u003cb\u003e`, `ok\r\n`,
	}

	userAgents = makeUserAgents()
)

// makeUserAgents returns five versions each of eight clients.
func makeUserAgents() (agents []string) {
	for version := 131; version > 126; version-- {
		for _, format := range []string{
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36",
			"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36",
			"Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Mobile Safari/537.36",
			"Mozilla/5.0 (iPhone; CPU iPhone OS 17_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) CriOS/%d.0 Mobile/15E148",
			"Mozilla/5.0 (X11; Linux x86_64; rv:%[1]d.0) Gecko/20100101 Firefox/%[1]d.0",
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:%[1]d.0) Gecko/20100101 Firefox/%[1]d.0",
			"platform-sdk-python/2.%d.0 (CPython 3.12.4; Linux x86_64)",
			"platform-cli/1.%d.2 (darwin; arm64)",
		} {
			agents = append(agents, fmt.Sprintf(format, version))
		}
	}
	return agents
}

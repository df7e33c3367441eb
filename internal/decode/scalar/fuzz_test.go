package scalar

import (
	"bytes"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"loader/internal/chtype"
)

func mustNewType(t testing.TB, name string) *Type {
	parsed, err := chtype.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(parsed, TimeOptions{Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// convertText returns the text of the converted value, and checks that FromTextPrefix agrees with FromText.
func convertText(t *testing.T, c *Type, s string) (string, bool) {
	dst, fromPrefix := make([]byte, c.Width), make([]byte, c.Width)
	if n := c.FromTextPrefix(fromPrefix, []byte(s+strings.Repeat(`"`, 40))); n > 0 {
		if c.FromText(dst, []byte(s[:n])) != "" || !bytes.Equal(dst, fromPrefix) || strings.ContainsAny(s[:n], "\"\\\t\n") {
			t.Fatalf("FromTextPrefix converts %q to %x, and FromText to %x", s[:n], fromPrefix, dst)
		}
	}
	if c.FromText(dst, []byte(s)) != "" {
		return "", false
	}
	text, _ := c.AppendText(nil, dst)
	return string(text), true
}

func FuzzNumber(f *testing.F) {
	for _, s := range []string{"0", "-128", "+1.50e2", "18446744073709551616", ".5", "1e-400", "16777217", "0.1234567",
		strings.Repeat("9", 77)} {
		f.Add(s)
	}
	power := func(base, n int64) *big.Int { return new(big.Int).Exp(big.NewInt(base), big.NewInt(n), nil) }
	exact := []struct {
		c          *Type
		scale      int64
		low, limit *big.Int // the range of the scaled value is [low, limit)
	}{
		{mustNewType(f, "Int8"), 0, power(-2, 7), power(2, 7)},
		{mustNewType(f, "UInt64"), 0, new(big.Int), power(2, 64)},
		{mustNewType(f, "Int256"), 0, power(-2, 255), power(2, 255)},
		{mustNewType(f, "UInt256"), 0, new(big.Int), power(2, 256)},
		{mustNewType(f, "Decimal(9, 2)"), 2, big.NewInt(-999999999), power(10, 9)},
		{mustNewType(f, "Decimal(75, 30)"), 30, new(big.Int).Add(power(-10, 75), big.NewInt(1)), power(10, 75)},
	}
	floats := []*Type{mustNewType(f, "Float32"), mustNewType(f, "Float64")}
	grammar := regexp.MustCompile(`^[ \t\r\n]*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?(\d+))?)[ \t\r\n]*$`)
	f.Fuzz(func(t *testing.T, s string) {
		match := grammar.FindStringSubmatch(s)
		if match == nil || len(match[2]) > 4 { // math/big would compute a huge power
			if _, ok := convertText(t, exact[2].c, s); ok && match == nil {
				t.Fatal("accepted")
			}
			return
		}
		expected, _ := new(big.Rat).SetString(match[1])
		for _, e := range exact {
			scaled := new(big.Rat).Mul(expected, new(big.Rat).SetInt(power(10, e.scale)))
			fits := scaled.IsInt() && scaled.Num().Cmp(e.low) >= 0 && scaled.Num().Cmp(e.limit) < 0
			if got, ok := convertText(t, e.c, s); ok != fits || ok && got != expected.FloatString(int(e.scale)) {
				t.Fatalf("width %d: got %q, %t", e.c.Width, got, ok)
			}
		}
		for _, c := range floats {
			nearest, _ := expected.Float64()
			if c.Width == 4 {
				narrow, _ := expected.Float32()
				nearest = float64(narrow)
			}
			got, expectedBytes := make([]byte, c.Width), make([]byte, c.Width)
			c.storeFloat(expectedBytes, nearest)
			fits := !math.IsInf(nearest, 0) && (nearest != 0 || expected.Sign() == 0)
			if ok := c.FromText(got, []byte(s)) == ""; ok != fits || ok && nearest != 0 && !bytes.Equal(got, expectedBytes) {
				t.Fatalf("float of %d bytes: got %x, %t, expected %x", c.Width, got, ok, expectedBytes)
			}
		}
	})
}

func FuzzTime(f *testing.F) {
	layouts := []string{
		time.RFC3339Nano, time.DateTime, time.DateOnly, "2006/1/2 15:04", "20060102T150405Z0700",
		"2006-01-02 15:04:05.999 -0700 MST", "02 Jan 2006 15:04:05 -0700", "January 2, 2006 3:04 PM",
	}
	for _, layout := range layouts {
		f.Add(time.Date(2024, 2, 29, 10, 15, 0, 5e8, time.FixedZone("CET", 3600)).Format(layout))
	}
	f.Add("1740910500.25")
	f.Add("-100:02:03.45")
	c := mustNewType(f, "DateTime64(6)")
	others := []*Type{mustNewType(f, "Date"), mustNewType(f, "DateTime('Europe/Paris')"), mustNewType(f, "DateTime64(9)"),
		mustNewType(f, "Time64(3)")}
	f.Fuzz(func(t *testing.T, s string) {
		for _, other := range others {
			if text, ok := convertText(t, other, s); ok {
				if roundTripped, _ := convertText(t, other, text); roundTripped != text {
					t.Fatalf("%s reads back as %s", text, roundTripped)
				}
			}
		}
		got, ok := convertText(t, c, s)
		for _, layout := range layouts {
			expected, err := time.Parse(layout, s)
			// The standard parser also accepts forms that it would never print, and offsets of a whole day.
			if _, offset := expected.Zone(); err != nil || expected.Format(layout) != s || max(offset, -offset) >= secondsPerDay ||
				expected.Year() < 2 || expected.Year() > 9998 {
				continue
			}
			if !ok && !strings.HasSuffix(layout, "MST") || ok && got != expected.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano) {
				t.Fatalf("got %q, expected %s", got, expected)
			}
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, s := range []string{"192.0.2.7", "0.10.100.255", "1.2.3.256", "1..2.3", "::", "2001:db8::1", "::ffff:1.2.3.4", "1:2:3:4:5:6:7::",
		"8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"} {
		f.Add(s)
	}
	v4, v6, id := mustNewType(f, "IPv4"), mustNewType(f, "IPv6"), mustNewType(f, "UUID")
	dashed := regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	f.Fuzz(func(t *testing.T, s string) {
		trimmed := strings.Trim(s, " \t\r\n")
		expected, err := netip.ParseAddr(trimmed)
		valid := err == nil && expected.Zone() == ""
		if got, ok := convertText(t, v6, s); ok != valid || ok && got != netip.AddrFrom16(expected.As16()).String() {
			t.Fatalf("IPv6: got %q, %t", got, ok)
		}
		if got, ok := convertText(t, v4, s); ok != (valid && expected.Unmap().Is4()) || ok && got != expected.Unmap().String() {
			t.Fatalf("IPv4: got %q, %t", got, ok)
		}
		got, ok := convertText(t, id, s)
		if len(trimmed) == 36 && (ok != dashed.MatchString(trimmed) || ok && got != strings.ToLower(strings.ReplaceAll(trimmed, "-", ""))) {
			t.Fatalf("UUID: got %q, %t", got, ok)
		}
	})
}

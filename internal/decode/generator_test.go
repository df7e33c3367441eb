package decode

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// generator makes random types, and values for them that the server's own parser reads correctly.
type generator struct{ *rand.Rand }

type randomType struct {
	name  string
	value func() string
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func joinGenerated(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func (g generator) randomTable(width, rows int) (definition string, records []string) {
	definition, types := "id UInt32", make([]randomType, width)
	for i := range types {
		types[i] = g.randomType(g.IntN(4), false)
		definition += fmt.Sprintf(", v%d %s", i, types[i].name)
	}
	for id := range rows {
		text := fmt.Sprintf(`{"id":%d`, id)
		for _, i := range g.Perm(width) {
			text += fmt.Sprintf(`,%s"v%d":%s%s`, g.pick("", " "), i, g.pick("", " "), types[i].value())
		}
		records = append(records, text+"}")
	}
	return definition, records
}

func (g generator) randomType(depth int, inJSON bool) randomType {
	if depth == 0 {
		return g.addModifiers(g.randomScalarType(inJSON))
	}
	a, b := g.randomType(depth-1, inJSON), g.randomType(g.IntN(depth), inJSON)
	switch g.IntN(4) {
	case 0:
		return randomType{"Array(" + a.name + ")", func() string {
			return "[" + joinGenerated(g.IntN(4), ",", func(int) string { return a.value() }) + "]"
		}}
	case 1:
		key := "String"
		if !inJSON {
			key = g.pick("String", "LowCardinality(String)", "UInt16")
		}
		return randomType{"Map(" + key + ", " + a.name + ")", func() string {
			return "{" + joinGenerated(g.IntN(3), ",", func(i int) string { return fmt.Sprintf(`"%d":%s`, i, a.value()) }) + "}"
		}}
	case 2:
		return randomType{"Tuple(" + a.name + ", " + b.name + ")", func() string { return "[" + a.value() + ", " + b.value() + "]" }}
	}
	return randomType{"Tuple(a " + a.name + ", `b, c` " + b.name + ")", func() string {
		return `{"b, c":` + b.value() + `,"a":` + a.value() + "}"
	}}
}

func (g generator) addModifiers(t randomType) randomType {
	allowsDictionary := t.name == "String" || t.name == "UInt32" || t.name == "Date" || strings.HasPrefix(t.name, "Fixed")
	inner := t.value
	if g.IntN(3) == 0 {
		t = randomType{"Nullable(" + t.name + ")", func() string { return g.pick("null", inner(), inner()) }}
	}
	if allowsDictionary && g.IntN(2) == 0 {
		t.name = "LowCardinality(" + t.name + ")"
	}
	return t
}

func (g generator) randomScalarType(inJSON bool) randomType {
	quoted := func(name string, text func() string) randomType {
		return randomType{name, func() string { return `"` + text() + `"` }}
	}
	switch g.IntN(16) {
	case 0, 1:
		return g.randomIntegerType()
	case 2:
		if inJSON {
			return randomType{g.pick("Float32", "Float64"), func() string { return fmt.Sprint(g.NormFloat64() * 1e6) }}
		}
		return randomType{g.pick("Float32", "Float64"), func() string { return fmt.Sprint(float64(g.IntN(80000)-40000) / 8) }}
	case 3:
		precision := 2 + g.IntN(75)
		scale := 1 + g.IntN(precision-1)
		return randomType{fmt.Sprintf("Decimal(%d, %d)", precision, scale), func() string {
			return g.pick("", "-") + g.pick("1", "9") + g.randomDigits(g.IntN(precision-scale)) + "." + g.randomDigits(1+g.IntN(scale))
		}}
	case 4:
		return randomType{"Bool", func() string { return g.pick("true", "false") }}
	case 5:
		return quoted("FixedString(5)", func() string { return g.pick("", "a", "EUR", "12345", `\u00e9`) })
	case 6:
		return quoted("UUID", func() string {
			return fmt.Sprintf("%08x-%04x-%04X-%04x-%012x", g.Uint32(), g.IntN(1<<16), g.IntN(1<<16), g.IntN(1<<16), g.Uint64()>>16)
		})
	case 7:
		return quoted(g.pick("Enum8", "Enum16")+`('a\'b' = -128, 'c, d)' = 0, 'e\\f = 1' = 5, 'tab\t' = 127)`, func() string {
			return g.pick("a'b", "c, d)", `e\\f = 1`, `tab\t`)
		})
	case 8:
		return quoted("IPv4", func() string { return netip.AddrFrom4([4]byte(g.sparseBytes(4))).String() })
	case 9:
		return quoted("IPv6", func() string { return netip.AddrFrom16([16]byte(g.sparseBytes(16))).String() })
	case 10:
		if g.IntN(2) == 0 {
			return quoted("Date", func() string { return g.randomTime(1971, 2148).Format(time.DateOnly) })
		}
		return quoted("Date32", func() string { return g.randomTime(1901, 2299).Format(time.DateOnly) })
	case 11:
		return quoted(g.pick("DateTime", "DateTime('Asia/Tokyo')"), func() string { return g.randomTime(1971, 2105).Format(time.RFC3339) })
	case 12:
		name := fmt.Sprintf("DateTime64(%d, '%s')", g.IntN(10), g.pick("UTC", "Europe/Paris"))
		return quoted(name, func() string { return g.randomTime(1901, 2261).Format(time.RFC3339Nano) })
	case 13:
		clock := func() string {
			return fmt.Sprintf("%s%02d:%02d:%02d", g.pick("", "-"), g.IntN(1000), g.IntN(60), g.IntN(60))
		}
		if g.IntN(2) == 0 {
			return quoted("Time", clock)
		}
		return quoted("Time64(6)", func() string { return clock() + "." + g.randomDigits(6) })
	}
	return quoted("String", func() string {
		return joinGenerated(g.IntN(5), "", func(int) string {
			return g.pick("a", " ", `\"`, `\\`, `\n`, `\u0000`, "мир", `\ud83d\ude00`, strings.Repeat("long", 33))
		})
	})
}

func (g generator) randomIntegerType() randomType {
	size, name := 8<<g.IntN(6), g.pick("Int", "UInt")
	span, minimum := new(big.Int).Lsh(big.NewInt(1), uint(size)), new(big.Int)
	if name == "Int" {
		minimum.Neg(minimum.Rsh(span, 1))
	}
	return randomType{name + strconv.Itoa(size), func() string {
		v, _ := new(big.Int).SetString(g.pick("0", "-1", g.randomDigits(80)), 10)
		return v.Add(v.Mod(v, span), minimum).String()
	}}
}

func (g generator) randomDigits(n int) string {
	return joinGenerated(n, "", func(int) string { return strconv.Itoa(g.IntN(10)) })
}

func (g generator) sparseBytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.IntN(256) * g.IntN(2))
	}
	return b
}

func (g generator) randomTime(fromYear, toYear int) time.Time {
	zone := time.FixedZone("", (g.IntN(49)-24)*1800)
	return time.Date(fromYear+g.IntN(toYear-fromYear), 1, 1, 0, 0, g.IntN(365*86400), g.IntN(1e9), zone)
}
